with

totals as (
    select
        cast(date_trunc('month', sold_on) as date) as month_start,
        cast(sum(total_items) as bigint) as total_items,
        sum(gross_sales) as gross_sales,
        sum(returns) as returns,
        sum(net_revenue) as net_revenue
    from {{ ref('sales_daily') }}
    group by month_start
),

customer_months as (
    select distinct
        customer_name,
        cast(date_trunc('month', sold_on) as date) as month_start
    from {{ ref('int_sales__customer_days') }}
    where gross_sales > 0 and customer_name != '(unknown)'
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
        cast(countif(is_new) as bigint) as new_customers
    from flagged_months
    group by month_start
)

select
    totals.*,
    coalesce(customer_counts.customers, 0) as customers,
    coalesce(customer_counts.new_customers, 0) as new_customers,
    coalesce(customer_counts.customers - customer_counts.new_customers, 0) as returning_customers
from totals
left join customer_counts on totals.month_start = customer_counts.month_start
