{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    pre_hook='{{ delete_stale_rows(is_stale_sales_day()) }}',
    post_hook="{{ save_checkpoint(ref('int_sales__load_orders')) }}"
) }}

with

stale_parts as (
    select * from {{ ref('int_sales__load_orders') }}
    where is_standing and {{ is_stale_sales_day() }}
),

-- An order may span files and days. Returns alone make no order. Customers who share an id, as
-- those of two shops may, have an order each, and lines with no customer join the first by name.
order_parts as (
    select
        *,
        coalesce(
            nullif(customer_name, '(unknown)'),
            min(nullif(customer_name, '(unknown)')) over (partition by order_id)
        ) as buyer
    from {{ ref('int_sales__load_orders') }}
    where
        is_standing and gross_sales > 0 and order_id != ''
        and {{ 'order_id in (select order_id from stale_parts)' if is_incremental() else 'true' }}
),

-- Each order counts once, whole, on its first day. Of that day's customers, a known one gets it.
first_parts as (
    select
        sold_on,
        customer_name,
        sum(gross_sales) over (partition by order_id, buyer) as order_value
    from order_parts
    qualify row_number() over (
        partition by order_id, buyer order by sold_on, customer_name = '(unknown)'
    ) = 1
),

contributions as (
    select
        sold_on,
        customer_name,
        gross_sales,
        if(order_id = '', null, 0) as orders,
        if(order_id = '', null, 0) as order_value
    from stale_parts
    union all
    select
        sold_on,
        customer_name,
        0 as gross_sales,
        1 as orders,
        order_value
    from first_parts
    where {{ is_stale_sales_day() }}
)

select
    sold_on,
    customer_name,
    sum(gross_sales) > 0 as has_purchase,
    cast(sum(orders) as int64) as orders,
    sum(order_value) as order_value
from contributions
group by sold_on, customer_name
