-- Adds newly active loads, and subtracts undone or superseded ones.
{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    incremental_strategy='merge',
    unique_key=['customer_name', 'product_id', 'product_name'],
    merge_update_columns=['line_count', 'total_items', 'total_cost', 'gross_sales'],
    pre_hook='{{ delete_uncheckpointed_totals() }}',
    post_hook=[
        'delete from {{ this }} where line_count = 0',
        "{{ save_counted_loads(ref('int_sales__load_days')) }}",
    ]
) }}

{% set is_changed, is_removed = uncounted_load_conditions(ref('int_sales__load_days')) %}

with

lines as (
    select
        customer_name,
        product_id,
        coalesce(product_name, '') as product_name,
        item_count,
        amount,
        case when {{ is_removed }} then -1 else 1 end as direction
    from {{ ref('base_sales__orders') }}
    where {{ is_changed }}
),

changes as (
    select
        customer_name,
        product_id,
        product_name,
        cast(sum(direction) as int64) as line_count,
        cast(sum(item_count * direction) as int64) as total_items,
        sum(amount * direction) as total_cost,
        sum(greatest(amount, 0) * direction) as gross_sales
    from lines
    group by customer_name, product_id, product_name
)

{% if is_incremental() %}
    select
        changes.customer_name,
        changes.product_id,
        changes.product_name,
        changes.line_count + coalesce(previous.line_count, 0) as line_count,
        changes.total_items + coalesce(previous.total_items, 0) as total_items,
        changes.total_cost + coalesce(previous.total_cost, 0) as total_cost,
        changes.gross_sales + coalesce(previous.gross_sales, 0) as gross_sales
    from changes
    left join {{ this }} as previous
        on
            changes.customer_name = previous.customer_name
            and changes.product_id = previous.product_id
            and changes.product_name = previous.product_name
{% else %}
    select * from changes
{% endif %}
