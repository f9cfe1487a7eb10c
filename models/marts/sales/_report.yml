exposures:
  - name: sales_report
    label: "Report: sales"
    description: The sales section of `report/index.html`, which `headrace run` refreshes.
    type: dashboard
    url: index.html#sales
    owner: {name: Headrace}
    depends_on:
      - ref('sales_by_customer_product')
      - ref('sales_by_customer')
      - ref('sales_by_product')
      - ref('sales_daily')
      - ref('sales_monthly')
