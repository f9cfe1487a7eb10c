select
    product_id,
    cast(sum(total_items) as int64) as total_items,
    sum(total_cost) as total_cost,
    sum(gross_sales) as gross_sales,
    sum(returns) as returns,
    sum(net_revenue) as net_revenue,
    product_name
from {{ ref('sales_by_customer_product') }}
group by product_id, product_name
