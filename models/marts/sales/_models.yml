models:
  - name: sales_by_customer_product
    description: One row for each customer and product, over all history.
    config:
      meta:
        tables:
          - title: Each customer's products
            columns:
              - &customer {value: customer_name, title: Customer}
              - &product {value: product_id, title: Product}
              - &name {value: product_name, title: Name}
              - &items {value: total_items, title: Items}
              - &net {value: net_revenue, format: money}
            order_by: [net_revenue desc]
            limit: 22000
            partition_by: customer_name
            as_of: &last_day sales_daily.sold_on
            position: 3
    data_tests:
      - unique_key: {arguments: {columns: [customer_name, product_id]}}
    columns:
      - &customer_name
        name: customer_name
        data_type: string
        description: '{{ doc("customer_name") }}'
        constraints: &required [{type: not_null}]
      - &product_id
        name: product_id
        data_type: string
        description: '{{ doc("product_id") }}'
        constraints: *required
      - &total_items
        name: total_items
        data_type: int64
        description: '{{ doc("total_items") }}'
        constraints: *required
      - &total_cost
        name: total_cost
        data_type: numeric
        description: '{{ doc("total_cost") }}'
        constraints: *required
      - &gross_sales
        name: gross_sales
        data_type: numeric
        description: '{{ doc("gross_sales") }}'
        constraints: *required
      - &returns
        name: returns
        data_type: numeric
        description: The exact sum of the order lines whose amount is negative, as a positive number.
        constraints: *required
      - &net_revenue
        name: net_revenue
        data_type: numeric
        description: Gross sales less returns, exactly.
        constraints: *required
      - &product_name
        name: product_name
        data_type: string
        description: The name that most of the product's order lines give it. NULL if none gives one.

  - name: sales_by_customer
    description: One row for each customer, over all history.
    config:
      meta:
        cards:
          - title: Customers
            aggregate: count
            where: customer_name != '(unknown)' and first_purchase_on is not null
            note: Named customers who have made a purchase.
            as_of: *last_day
        charts:
          - {title: Top customers, type: bar, x: customer_name, y: net_revenue, format: money, top: 10, note: By net revenue., as_of: *last_day}
        tables:
          - title: Customers
            columns:
              - *customer
              - *net
              - &returned {value: returns, format: money}
              - orders
              - {value: average_order_value, title: Average order, format: money}
              - {value: first_purchase_on, title: First purchase}
              - {value: last_purchase_on, title: Last purchase}
            order_by: [net_revenue desc]
            as_of: *last_day
            position: 1
    data_tests:
      - unique_key: {arguments: {columns: [customer_name]}}
    columns:
      - *customer_name
      - *total_items
      - *total_cost
      - *gross_sales
      - *returns
      - *net_revenue
      - &orders
        name: orders
        data_type: int64
        description: '{{ doc("orders") }}'
      - &order_value
        name: order_value
        data_type: numeric
        description: '{{ doc("order_value") }}'
      - &average_order_value
        name: average_order_value
        data_type: float64
        description: "Gross sales for each order: `order_value` / `orders`, unrounded. NULL with no orders."
      - name: first_purchase_on
        data_type: date
        description: The first day on which the customer has a line with a positive amount. NULL if none.
      - name: last_purchase_on
        data_type: date
        description: The last day on which the customer has a line with a positive amount. NULL if none.

  - name: sales_by_product
    description: One row for each product, over all history.
    config:
      meta:
        charts:
          - title: Top products
            type: bar
            x: product_id || coalesce(' ' || product_name, '')
            y: net_revenue
            format: money
            top: 10
            note: By net revenue.
            as_of: *last_day
        tables:
          - title: Products
            columns: [*product, *name, *items, {value: gross_sales, format: money}, *returned, *net]
            order_by: [net_revenue desc]
            as_of: *last_day
            position: 2
    data_tests:
      - unique_key: {arguments: {columns: [product_id]}}
    columns: [*product_id, *total_items, *total_cost, *gross_sales, *returns, *net_revenue, *product_name]

  - name: sales_daily
    description: One row for each day with a sale or a return.
    config:
      meta:
        cards:
          - {title: Net revenue, value: net_revenue, date: sold_on, format: money, better: higher, position: 1}
          - {title: Gross sales, value: gross_sales, date: sold_on, format: money, better: higher, position: 2}
          - {title: Returns, value: returns, date: sold_on, format: money, better: lower, position: 3}
          - title: Orders
            value: orders
            date: sold_on
            better: higher
            empty_reason: &no_orders "'No line has an order id.'"
            position: 4
          - title: Average order value
            value: order_value
            per: orders
            date: sold_on
            format: money
            better: higher
            empty_reason: *no_orders
            position: 5
        charts:
          - {title: Sales over time, type: line, x: sold_on, y: [net_revenue, gross_sales, returns], format: money, unit: currency of the input}
    data_tests:
      - unique_key: {arguments: {columns: [sold_on]}}
    columns:
      - {name: sold_on, data_type: date, description: '{{ doc("sold_on") }}', constraints: *required}
      - *total_items
      - *total_cost
      - *gross_sales
      - *returns
      - *net_revenue
      - *orders
      - *order_value
      - *average_order_value

  - name: sales_monthly
    description: One row for each calendar month with a sale or a return.
    config:
      meta:
        charts:
          - title: Customers each month
            type: column
            x: month_start
            y: {Returning: returning_customers, New: new_customers}
            stacked: true
            unit: customers
            note: A customer is new in the month of their first purchase in the loaded history.
            since: sales_daily.sold_on
            as_of: sales_daily.sold_on
    data_tests:
      - unique_key: {arguments: {columns: [month_start]}}
    columns:
      - name: month_start
        data_type: date
        description: The first day of the month.
        constraints: *required
      - *total_items
      - *gross_sales
      - *returns
      - *net_revenue
      - *orders
      - *order_value
      - *average_order_value
      - name: customers
        data_type: int64
        description: Known customers who bought in the month. They do not add up across months.
        constraints: *required
      - name: new_customers
        data_type: int64
        description: Known customers whose first purchase in the loaded history is in the month.
        constraints: *required
      - name: returning_customers
        data_type: int64
        description: Known customers who bought in the month, and also in an earlier month.
        constraints: *required

exposures:
  - name: sales_data_aggregate
    description: Totals by customer and product, with an email to the team that acts on them.
    type: application
    owner: {name: Headrace}
    depends_on: [ref('sales_by_customer_product')]
    config:
      meta:
        format: csv
        file_name: sales_data_aggregate_{date}.csv
        columns: [customer_name, product_id, total_items, total_cost]
        order_by: [customer_name, product_id]
        recipients_env: HEADRACE_MAIL_TO
        totals: [total_items, total_cost]
