{% set padding = is_padding('weekly_loads', 'reports') %}

with

-- Publishers spell one country's code differently, so rows are merged after it is translated.
reports as (
    {{ select_current_rows(
        '(select *, load_id as _load_id from ' ~ ref('base_covid__reports') ~ ')',
        ref('stg_ledger__loads'),
        "is_standing and source = 'covid.epidemiology'",
        ['raw_rows.location_key', 'raw_rows.record_date'],
        false
    ) }}
),

weekly_loads as (
    select * from {{ ref('base_covid__weekly_loads') }}
),

weeks as (
    select * from {{ ref('base_covid__weekly_reports') }}
)

select
    reports.load_id,
    reports.publisher,
    reports.location_key,
    reports.record_date,
    cast(case
        when weekly_loads.load_id is null then 1
        when {{ padding }} then 0
        else 7
    end as int64) as days_covered,
    case when {{ padding }} is not true then reports.new_case end as new_case,
    case when {{ padding }} is not true then reports.new_death end as new_death,
    reports.total_case,
    reports.total_death,
    reports.country_name,
    reports.aggregation_level,
    reports.population
from reports
left join weekly_loads on reports.load_id = weekly_loads.load_id
-- A weekly report includes the six days before it, so other loads' reports of those are dropped:
-- an earlier load's always, and a later load's unless it also replaces the weekly report.
left join weeks
    on
        reports.location_key = weeks.location_key
        and reports.record_date < weeks.record_date
        and {{ day_number('reports.record_date') }} > {{ day_number('weeks.record_date') }} - 7
        and reports.load_id != weeks.load_id
        and (reports.load_id < weeks.load_id or weeks.is_current)
where weeks.load_id is null
