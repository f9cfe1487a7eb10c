select
    customer_name,
    cast(sum(total_items) as bigint) as total_items,
    sum(total_cost) as total_cost,
    sum(gross_sales) as gross_sales,
    sum(gross_sales - total_cost) as returns,
    sum(total_cost) as net_revenue,
    min(if(gross_sales > 0, sold_on, null)) as first_purchase_on,
    max(if(gross_sales > 0, sold_on, null)) as last_purchase_on
from {{ ref('int_sales__customer_days') }}
group by customer_name
