-- The ECDC publishes no totals. A sum replaces one until days may be missing between files.
{{ config(materialized='table') }}

with

ecdc_loads as (
    select
        load_id,
        min({{ day_number('record_date') }}) as first_day,
        max({{ day_number('record_date') }}) as last_day
    from {{ ref('base_covid__reports') }}
    where publisher = 'ECDC'
    group by load_id
    having count(total_case) + count(total_death) = 0
),

reports as (
    select
        *,
        {{ day_number('record_date') }} as day_number
    from {{ ref('stg_covid__epidemiology') }}
    where location_key in (
        select ecdc.location_key from {{ ref('base_covid__reports') }} as ecdc
        where ecdc.publisher = 'ECDC'
    )
),

-- A day that a file skips was not reported. A day between two files was not loaded.
steps as (
    select
        reports.*,
        ecdc_loads.load_id is null
        or ecdc_loads.first_day > lag(ecdc_loads.last_day) over by_date + 1 as is_break
    from reports
    left join ecdc_loads on reports.load_id = ecdc_loads.load_id
    window by_date as (partition by reports.location_key order by reports.record_date)
),

sums as (
    select
        location_key,
        record_date,
        load_id,
        new_case,
        new_death,
        sum(if(is_break, 1, 0)) over to_date = 0 as is_unbroken,
        cast(sum(new_case) over to_date as int64) as case_sum,
        cast(sum(new_death) over to_date as int64) as death_sum,
        min(record_date) over to_date as first_date,
        day_number - min(day_number) over to_date + 1 - count(new_case) over to_date
            as missing_day_count
    from steps
    window to_date as (partition by location_key order by record_date rows unbounded preceding)
)

select
    location_key,
    record_date,
    if(is_unbroken and new_case is not null, case_sum, null) as total_case,
    if(is_unbroken and new_death is not null, death_sum, null) as total_death,
    if(is_unbroken, first_date, null) as totals_summed_from,
    if(is_unbroken, missing_day_count, null) as missing_day_count
from sums
where load_id in (select ecdc_loads.load_id from ecdc_loads)
