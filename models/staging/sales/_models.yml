models:
  - name: base_sales__orders
    description: >
      Every order line that was ever loaded, cleaned. Running totals need the lines of an undone load
      in order to subtract them. Query `stg_sales__orders` instead.
    data_tests:
      - unique_key:
          arguments: {columns: [load_id, row_number], sequence: row_number}
          config: {where: is_untested_load(sales)}
    columns:
      - &load_id {name: load_id, description: '{{ doc("load_id") }}'}
      - &row_number {name: row_number, description: '{{ doc("row_number") }}'}
      - &customer_name {name: customer_name, description: '{{ doc("customer_name") }}'}
      - &product_id {name: product_id, description: '{{ doc("product_id") }}'}
      - &item_count {name: item_count, description: Items sold. Negative for a return.}
      - &amount {name: amount, description: "The line's amount: `line_total` where given, else count times cost."}
      - &sold_on {name: sold_on, description: '{{ doc("sold_on") }}'}
      - &order_id {name: order_id, description: "The id of the line's order, trimmed. NULL if none is given."}
      - &product_name {name: product_name, description: "The product's name on this line, trimmed."}
      - {name: is_standing, description: '{{ doc("is_standing") }}'}
      - {name: revision, description: '{{ doc("revision") }}'}

  - name: stg_sales__orders
    description: One row for each order line that counts. Repeated lines are separate sales.
    data_tests:
      - unique_key:
          arguments: {columns: [load_id, row_number], sequence: row_number}
          config: {where: is_untested_load(sales)}
    columns:
      - *load_id
      - *row_number
      - *customer_name
      - *product_id
      - *item_count
      - *amount
      - *sold_on
      - *order_id
      - *product_name

unit_tests:
  - name: order_lines_are_cleaned_priced_and_dated
    model: base_sales__orders
    given:
      - input: ref('stg_ledger__loads')
        rows: [{load_id: 1, is_standing: true, loaded_at: "2024-03-09 23:59:00"}]
      - input: source('sales', 'orders')
        format: csv
        rows: |
          _load_id,_row_number,customer_name,product_id,item_count,item_cost,line_total,sold_at
          1,1,17850.0,85123A,3,0.001,,2024-01-02 10:00:00
          1,2," Acme ",007,2,5,9.5,
          1,3,,1.5,-4,2.25,,2024-01-02 00:00:00
          1,4,acme,p,1,5,0,2024-01-02 00:00:00
          2,1,Uncommitted,p,1,1,,
    expect:
      rows:
        - {customer_name: "17850", product_id: 85123A, amount: 0.003, sold_on: 2024-01-02}
        - {customer_name: Acme, product_id: "007", amount: 9.5, sold_on: 2024-03-09}
        - {customer_name: (unknown), product_id: "1.5", amount: -9, sold_on: 2024-01-02}
        - {customer_name: acme, product_id: p, amount: 0, sold_on: 2024-01-02}
