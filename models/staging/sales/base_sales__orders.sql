with

orders as (
    select * from {{ source('sales', 'orders') }}
),

loads as (
    select * from {{ ref('stg_ledger__loads') }}
)

select
    orders._load_id as load_id,
    orders._row_number as row_number,
    coalesce({{ clean_id('orders.customer_name') }}, '(unknown)') as customer_name,
    coalesce({{ clean_id('orders.product_id') }}, '(unknown)') as product_id,
    orders.item_count,
    coalesce(orders.line_total, orders.item_count * orders.item_cost) as amount,
    cast(coalesce(orders.sold_at, loads.loaded_at) as date) as sold_on,
    {{ clean_id('orders.order_id') }} as order_id,
    {{ clean_text('orders.product_name') }} as product_name,
    loads.is_standing,
    loads.revision
from orders
inner join loads on orders._load_id = loads.load_id
