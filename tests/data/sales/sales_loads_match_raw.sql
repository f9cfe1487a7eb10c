-- Each active load's totals equal its raw rows, and the ledger's count of them.
with

raw_totals as (
    select
        _load_id as load_id,
        count(*) as line_count,
        sum(item_count) as total_items,
        sum(coalesce(line_total, item_count * item_cost)) as cost,
        sum(greatest(coalesce(line_total, item_count * item_cost), 0)) as gross_sales
    from ({{ standing_rows('sales', 'orders') }}) as current_rows
    where {{ is_untested_load('sales', '_load_id') }}
    group by _load_id
),

model_totals as (
    select
        load_id,
        sum(line_count) as line_count,
        sum(total_items) as total_items,
        sum(total_cost) as cost,
        sum(gross_sales) as gross_sales
    from {{ ref('int_sales__load_days') }}
    where is_standing
    group by load_id
)

select loads.load_id
from {{ ref('stg_ledger__loads') }} as loads
left join raw_totals on loads.load_id = raw_totals.load_id
left join model_totals on loads.load_id = model_totals.load_id
where
    loads.source = 'sales.orders'
    and loads.is_standing
    and (
        loads.rows_landed != coalesce(model_totals.line_count, 0)
        or ({{ is_untested_load('sales', 'loads.load_id') }}) and (
            raw_totals.line_count is distinct from model_totals.line_count
            or raw_totals.total_items is distinct from model_totals.total_items
            or raw_totals.cost is distinct from model_totals.cost
            or raw_totals.gross_sales is distinct from model_totals.gross_sales
        )
    )
