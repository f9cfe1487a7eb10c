select
    sold_on,
    customer_name,
    cast(sum(item_count) as bigint) as total_items,
    sum(amount) as total_cost,
    sum(greatest(amount, 0)) as gross_sales
from {{ ref('stg_sales') }}
group by sold_on, customer_name
