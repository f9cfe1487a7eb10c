sources:
  - name: sales
    description: Order lines exported by a sales system.
    schema: "{{ target.schema ~ '_raw' if target.type == 'bigquery' else 'raw' }}"
    config:
      freshness:
        warn_after: {count: 2, period: day}
    tables:
      - name: orders
        identifier: sales_orders
        description: One row for each order line. Each file adds to history.
        config:
          loaded_at_query: "{{ last_loaded_at(this) }}"
          meta:
            mode: append
            one_of: [[item_cost, line_total]]
        columns:
          - name: customer_name
            data_type: string
            description: The customer's name or id.
            config: {meta: {aliases: [customer, customer_id]}}
          - name: product_id
            data_type: string
            description: The product's code.
            config: {meta: {aliases: [stock_code, product_code, sku], not_null: true}}
          - name: item_count
            data_type: int64
            description: Items sold. Negative for a return.
            config: {meta: {aliases: [quantity, quantity_ordered, qty], not_null: true}}
          - name: item_cost
            data_type: numeric
            description: Price of one item.
            config: {meta: {aliases: [unit_price, price_each, price], optional: true}}
          - name: line_total
            data_type: numeric
            description: Amount of the whole line.
            config: {meta: {aliases: [sales], optional: true}}
          - name: sold_at
            data_type: timestamp
            description: When the line was sold, in UTC if the input gives an offset.
            config: {meta: {aliases: [invoice_date, order_date, date, created_at], optional: true}}
          - name: order_id
            data_type: string
            description: The id of the order or invoice that the line belongs to.
            config:
              meta:
                aliases: [order_number, order_no, invoice_no, invoice_number, invoice_id, invoice]
                optional: true
          - name: product_name
            data_type: string
            description: The product's name.
            config: {meta: {aliases: [item_name, description], optional: true}}
          - {name: _load_id, data_type: int64, description: '{{ doc("load_id") }}'}
          - {name: _row_number, data_type: int64, description: '{{ doc("row_number") }}'}
