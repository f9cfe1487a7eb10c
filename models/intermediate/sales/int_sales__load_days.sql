{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    unique_key=['load_id', 'sold_on']
) }}

{% set is_changed = is_changed_load('sales.orders') %}

select
    load_id,
    sold_on,
    is_standing,
    revision,
    count(*) as line_count,
    cast(sum(item_count) as int64) as total_items,
    sum(amount) as total_cost,
    sum(greatest(amount, 0)) as gross_sales
from {{ ref('base_sales__orders') }}
where {{ is_changed }} and is_standing
group by load_id, sold_on, is_standing, revision

union all

-- An inactive load's amounts are never computed, so they cannot overflow.
select distinct
    load_id,
    sold_on,
    is_standing,
    revision,
    0 as line_count,
    0 as total_items,
    0 as total_cost,
    0 as gross_sales
from {{ ref('base_sales__orders') }}
where {{ is_changed }} and not is_standing
