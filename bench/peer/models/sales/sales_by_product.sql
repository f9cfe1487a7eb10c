select
    product_id,
    cast(sum(total_items) as bigint) as total_items,
    sum(total_cost) as total_cost,
    sum(gross_sales) as gross_sales,
    sum(returns) as returns,
    sum(net_revenue) as net_revenue
from {{ ref('sales_by_customer_product') }}
group by product_id
