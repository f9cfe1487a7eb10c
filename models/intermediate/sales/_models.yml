models:
  - name: int_sales__load_days
    description: Totals for each load and day of sale. An inactive load's are zero.
    data_tests:
      - unique_key: {arguments: {columns: [load_id, sold_on]}}
    columns:
      - {name: load_id, description: '{{ doc("load_id") }}'}
      - {name: sold_on, description: '{{ doc("sold_on") }}'}
      - {name: is_standing, description: '{{ doc("is_standing") }}'}
      - {name: revision, description: '{{ doc("revision") }}'}
      - &line_count {name: line_count, description: The number of order lines.}
      - &total_items {name: total_items, description: '{{ doc("total_items") }}'}
      - &total_cost {name: total_cost, description: '{{ doc("total_cost") }}'}
      - &gross_sales {name: gross_sales, description: '{{ doc("gross_sales") }}'}

  - name: int_sales__running_totals
    description: One row for each customer, product and name given to that product, over all active loads.
    data_tests:
      - unique_key: {arguments: {columns: [customer_name, product_id, product_name]}}
    columns:
      - {name: customer_name, description: '{{ doc("customer_name") }}'}
      - {name: product_id, description: '{{ doc("product_id") }}'}
      - {name: product_name, description: "The product's name on these lines, or empty text for none."}
      - *line_count
      - *total_items
      - *total_cost
      - *gross_sales

  - name: int_sales__load_orders
    description: One row for each load, day, customer and order. An inactive load's amounts are zero.
    data_tests:
      - unique_key:
          arguments: {columns: [load_id, sold_on, customer_name, order_id]}
          config: {where: is_untested_load(sales)}
    columns:
      - {name: load_id, description: '{{ doc("load_id") }}'}
      - {name: sold_on, description: '{{ doc("sold_on") }}'}
      - {name: customer_name, description: '{{ doc("customer_name") }}'}
      - {name: order_id, description: "The order's id, or empty text for the lines that have none."}
      - {name: is_standing, description: '{{ doc("is_standing") }}'}
      - {name: revision, description: '{{ doc("revision") }}'}
      - *gross_sales

  - name: int_sales__customer_days
    description: One row for each day and customer with an order line, over all active loads.
    data_tests:
      - unique_key: {arguments: {columns: [sold_on, customer_name], sequence: sold_on}}
    columns:
      - {name: sold_on, description: '{{ doc("sold_on") }}'}
      - {name: customer_name, description: '{{ doc("customer_name") }}'}
      - {name: has_purchase, description: Whether the customer has a line with a positive amount on that day.}
      - {name: orders, description: '{{ doc("orders") }}'}
      - {name: order_value, description: '{{ doc("order_value") }}'}

unit_tests:
  - name: an_order_counts_once_for_its_customer_on_its_first_day
    model: int_sales__customer_days
    overrides:
      macros: {is_incremental: false}
    given:
      - input: ref('int_sales__load_orders')
        rows:
          - {load_id: 1, sold_on: 2024-02-01, customer_name: a, order_id: "1", is_standing: true, gross_sales: 5}
          - {load_id: 2, sold_on: 2024-01-31, customer_name: a, order_id: "1", is_standing: true, gross_sales: 2}
          - {load_id: 2, sold_on: 2024-01-31, customer_name: (unknown), order_id: "1", is_standing: true, gross_sales: 1}
          - {load_id: 2, sold_on: 2024-01-31, customer_name: b, order_id: C2, is_standing: true, gross_sales: 0}
          - {load_id: 2, sold_on: 2024-01-31, customer_name: c, order_id: "", is_standing: true, gross_sales: 4}
          - {load_id: 2, sold_on: 2024-02-02, customer_name: d, order_id: "1", is_standing: true, gross_sales: 6}
          - {load_id: 3, sold_on: 2024-01-01, customer_name: a, order_id: "1", is_standing: false, gross_sales: 0}
    expect:
      format: csv
      rows: |
        sold_on,customer_name,has_purchase,orders,order_value
        2024-01-31,a,true,1,8
        2024-02-01,a,true,0,0
        2024-01-31,(unknown),true,0,0
        2024-01-31,b,false,0,0
        2024-01-31,c,true,,
        2024-02-02,d,true,1,6
