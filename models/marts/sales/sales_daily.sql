with

totals as (
    select
        sold_on,
        cast(sum(total_items) as int64) as total_items,
        sum(total_cost) as total_cost,
        sum(gross_sales) as gross_sales
    from {{ ref('int_sales__load_days') }}
    where is_standing
    group by sold_on
),

purchases as (
    select
        sold_on,
        cast(sum(orders) as int64) as orders,
        sum(order_value) as order_value
    from {{ ref('int_sales__customer_days') }}
    group by sold_on
)

select
    totals.*,
    totals.gross_sales - totals.total_cost as returns,
    totals.total_cost as net_revenue,
    purchases.orders,
    purchases.order_value,
    {{ ratio('purchases.order_value', 'purchases.orders') }} as average_order_value
from totals
left join purchases on totals.sold_on = purchases.sold_on
