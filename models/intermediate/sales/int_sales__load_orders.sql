{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    unique_key=['load_id', 'sold_on', 'customer_name', 'order_id']
) }}

{#- A load that arrives during the build waits for the next one, as its totals do. #}
{% set is_changed = is_changed_load('sales.orders')
    ~ ' and revision <= (select max(days.revision) from '
    ~ ref('int_sales__load_days') ~ ' as days)' %}

select
    load_id,
    sold_on,
    customer_name,
    coalesce(order_id, '') as order_id,
    is_standing,
    revision,
    sum(greatest(amount, 0)) as gross_sales
from {{ ref('base_sales__orders') }}
where {{ is_changed }} and is_standing
group by load_id, sold_on, customer_name, coalesce(order_id, ''), is_standing, revision

union all

-- An inactive load's amounts are never computed, so they cannot overflow.
select distinct
    load_id,
    sold_on,
    customer_name,
    coalesce(order_id, '') as order_id,
    is_standing,
    revision,
    0 as gross_sales
from {{ ref('base_sales__orders') }}
where {{ is_changed }} and not is_standing
