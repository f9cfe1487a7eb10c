{{ config(materialized='view') }}

select
    coalesce({{ clean_id('customer_name') }}, '(unknown)') as customer_name,
    coalesce({{ clean_id('product_id') }}, '(unknown)') as product_id,
    item_count,
    item_count * cast(item_cost as decimal(18, 4)) as amount,
    sold_at as sold_on
from {{ source('raw', 'sales') }}
