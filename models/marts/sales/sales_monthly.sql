with

totals as (
    select
        {{ first_of_month('sold_on') }} as month_start,
        cast(sum(total_items) as int64) as total_items,
        sum(gross_sales) as gross_sales,
        sum(returns) as returns,
        sum(net_revenue) as net_revenue,
        cast(sum(orders) as int64) as orders,
        sum(order_value) as order_value
    from {{ ref('sales_daily') }}
    group by month_start
),

-- `(unknown)` stands for any number of people, so it is neither new nor returning.
customer_months as (
    select distinct
        customer_name,
        {{ first_of_month('sold_on') }} as month_start
    from {{ ref('int_sales__customer_days') }}
    where has_purchase and customer_name != '(unknown)'
),

flagged_months as (
    select
        month_start,
        month_start = min(month_start) over (partition by customer_name) as is_new
    from customer_months
),

customer_counts as (
    select
        month_start,
        count(*) as customers,
        cast(countif(is_new) as int64) as new_customers
    from flagged_months
    group by month_start
)

select
    totals.*,
    {{ ratio('totals.order_value', 'totals.orders') }} as average_order_value,
    coalesce(customer_counts.customers, 0) as customers,
    coalesce(customer_counts.new_customers, 0) as new_customers,
    coalesce(customer_counts.customers - customer_counts.new_customers, 0) as returning_customers
from totals
left join customer_counts on totals.month_start = customer_counts.month_start
