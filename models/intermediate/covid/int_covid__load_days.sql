{{ config(materialized='incremental', meta={'follows_ledger': true}) }}

with

report_days as (
    {{ select_load_days('covid', 'epidemiology', 'date') }}
),

offsets as (
    {% for day_count in range(7) %}
        select {{ day_count }} as day_count{{ ' union all' if not loop.last }}
    {% endfor %}
),

weekly_loads as (
    select count(*) as load_count from {{ ref('base_covid__weekly_loads') }}
)

select distinct
    report_days.load_id,
    report_days.revision,
    report_days.event_date - offsets.day_count as event_date
from report_days
inner join {{ ref('stg_ledger__loads') }} as loads on report_days.load_id = loads.load_id
cross join offsets
cross join weekly_loads
-- A weekly report decides which reports of the six days before it count. An inactive load may
-- have been weekly, and any load may replace a weekly report.
where offsets.day_count = 0 or not loads.is_standing or weekly_loads.load_count > 0
