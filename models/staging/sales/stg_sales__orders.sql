select
    load_id,
    row_number,
    customer_name,
    product_id,
    item_count,
    amount,
    sold_on,
    order_id,
    product_name
from {{ ref('base_sales__orders') }}
where is_standing
