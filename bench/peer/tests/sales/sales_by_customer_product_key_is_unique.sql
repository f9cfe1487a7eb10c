select
    customer_name,
    product_id
from {{ ref('sales_by_customer_product') }}
group by customer_name, product_id
having count(*) > 1
