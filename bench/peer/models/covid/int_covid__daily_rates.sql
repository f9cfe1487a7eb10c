{{ config(materialized='view') }}

with

reports as (
    select * from {{ ref('stg_covid__epidemiology') }}
),

places as (
    select * from {{ ref('int_covid__places') }}
),

place_days as (
    select
        reports.record_date,
        reports.record_date - date '1970-01-01' as day_number,
        places.*,
        reports.new_case,
        reports.new_death,
        reports.total_case,
        reports.total_death
    from reports
    inner join places on reports.location_key = places.location_key
)

select
    record_date,
    location_key,
    country_name,
    region_name,
    aggregation_level,
    population,
    new_case,
    new_death,
    total_case,
    total_death,
    {{ per_100k('new_case') }} as new_case_per_100k_pop,
    {{ per_100k('new_death') }} as new_death_per_100k_pop,
    {{ per_100k('total_case') }} as total_case_per_100k_pop,
    {{ per_100k('total_death') }} as total_death_per_100k_pop,
    {{ per_100k('sum(new_case) over last_7_days') }} as new_case_7d_per_100k_pop,
    {{ per_100k('sum(new_death) over last_7_days') }} as new_death_7d_per_100k_pop,
    count(new_case) over last_7_days as days_reported_7d,
    {{ per_100k('sum(new_case) over last_14_days') }} as new_case_14d_per_100k_pop,
    {{ per_100k('sum(new_death) over last_14_days') }} as new_death_14d_per_100k_pop,
    count(new_case) over last_14_days as days_reported_14d
from place_days
-- The level is in the partition so that a mart's filter on it applies before the windows.
window
    last_7_days as (
        partition by aggregation_level, location_key order by day_number
        range between 6 preceding and current row
    ),
    last_14_days as (
        partition by aggregation_level, location_key order by day_number
        range between 13 preceding and current row
    )
