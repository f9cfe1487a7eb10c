with

totals as (
    select * from {{ ref('int_sales__running_totals') }}
    where line_count > 0
),

-- Exports put notes such as "damaged" in the name, so the most frequent one is used, not the last.
product_names as (
    select
        product_id,
        product_name
    from totals
    where product_name != ''
    group by product_id, product_name
    qualify row_number() over (
        partition by product_id order by sum(line_count) desc, product_name asc
    ) = 1
),

pairs as (
    select
        customer_name,
        product_id,
        cast(sum(total_items) as int64) as total_items,
        sum(total_cost) as total_cost,
        sum(gross_sales) as gross_sales
    from totals
    group by customer_name, product_id
)

select
    pairs.customer_name,
    pairs.product_id,
    pairs.total_items,
    pairs.total_cost,
    pairs.gross_sales,
    pairs.gross_sales - pairs.total_cost as returns,
    pairs.total_cost as net_revenue,
    product_names.product_name
from pairs
left join product_names on pairs.product_id = product_names.product_id
