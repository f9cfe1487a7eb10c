select
    customer_name,
    product_id,
    cast(sum(item_count) as bigint) as total_items,
    sum(amount) as total_cost,
    sum(greatest(amount, 0)) as gross_sales,
    gross_sales - total_cost as returns,
    total_cost as net_revenue
from {{ ref('stg_sales') }}
group by customer_name, product_id
