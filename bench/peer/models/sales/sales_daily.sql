select
    sold_on,
    cast(sum(total_items) as bigint) as total_items,
    sum(total_cost) as total_cost,
    sum(gross_sales) as gross_sales,
    sum(gross_sales - total_cost) as returns,
    sum(total_cost) as net_revenue
from {{ ref('int_sales__customer_days') }}
group by sold_on
