{{ config(materialized='table') }}

with

reported as (
    select * from {{ ref('int_covid__reported_places') }}
),

locations as (
    select * from {{ ref('stg_covid__locations') }}
),

demographics as (
    select * from {{ ref('stg_covid__demographics') }}
)

select
    reported.location_key,
    coalesce(locations.country_name, reported.country_name) as country_name,
    locations.region_name,
    coalesce(
        locations.aggregation_level,
        reported.aggregation_level,
        least(length(reported.location_key) - length(replace(reported.location_key, '_', '')), 3)
    ) as aggregation_level,
    coalesce(nullif(demographics.population, 0), reported.population, demographics.population)
        as population
from reported
left join locations on reported.location_key = locations.location_key
left join demographics on reported.location_key = demographics.location_key
