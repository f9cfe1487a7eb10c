with

totals as (
    select
        customer_name,
        cast(sum(total_items) as int64) as total_items,
        sum(total_cost) as total_cost,
        sum(gross_sales) as gross_sales,
        sum(returns) as returns,
        sum(net_revenue) as net_revenue
    from {{ ref('sales_by_customer_product') }}
    group by customer_name
),

purchases as (
    select
        customer_name,
        cast(sum(orders) as int64) as orders,
        sum(order_value) as order_value,
        min(if(has_purchase, sold_on, null)) as first_purchase_on,
        max(if(has_purchase, sold_on, null)) as last_purchase_on
    from {{ ref('int_sales__customer_days') }}
    group by customer_name
)

select
    totals.*,
    purchases.orders,
    purchases.order_value,
    {{ ratio('purchases.order_value', 'purchases.orders') }} as average_order_value,
    purchases.first_purchase_on,
    purchases.last_purchase_on
from totals
left join purchases on totals.customer_name = purchases.customer_name
