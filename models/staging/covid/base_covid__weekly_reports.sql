with

-- One load has no other to overlap, so its rows need not be read.
comparable_loads as (
    select load_id from {{ ref('stg_ledger__loads') }}
    where source = 'covid.epidemiology' and is_standing
    qualify count(*) over () > 1
),

weekly_loads as (
    select * from {{ ref('base_covid__weekly_loads') }}
),

-- The weekly loads, and the later ones that may replace their rows.
relevant_loads as (
    select
        comparable_loads.load_id,
        weekly_loads.load_id as weekly_load_id,
        weekly_loads.is_padded
    from comparable_loads
    left join weekly_loads on comparable_loads.load_id = weekly_loads.load_id
    qualify comparable_loads.load_id >= min(weekly_loads.load_id) over ()
),

relevant_reports as (
    select
        reports.load_id as report_load_id,
        reports.location_key,
        reports.record_date,
        case
            when not {{ is_padding('relevant_loads', 'reports') }}
                then relevant_loads.weekly_load_id
        end as weekly_load_id
    from {{ ref('base_covid__reports') }} as reports
    inner join relevant_loads on reports.load_id = relevant_loads.load_id
)

select
    location_key,
    record_date,
    max(weekly_load_id) as load_id,
    max(weekly_load_id) = max(report_load_id) as is_current
from relevant_reports
group by location_key, record_date
having count(weekly_load_id) > 0
