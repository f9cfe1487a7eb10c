sources:
  - name: raw
    tables: [{name: sales}]

models:
  - name: sales_by_customer
    columns: [{name: customer_name, data_tests: [unique, not_null]}]
  - name: sales_by_product
    columns: [{name: product_id, data_tests: [unique, not_null]}]
  - name: sales_daily
    columns: [{name: sold_on, data_tests: [unique, not_null]}]
  - name: sales_monthly
    columns: [{name: month_start, data_tests: [unique, not_null]}]
