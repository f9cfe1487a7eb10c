select sum(pairs.total_cost) as total_cost
from {{ ref('sales_by_customer_product') }} as pairs
having sum(pairs.total_cost) != (select sum(lines.amount) from {{ ref('stg_sales') }} as lines)
