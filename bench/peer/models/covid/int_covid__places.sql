with

reported as (
    select distinct location_key from {{ ref('stg_covid__epidemiology') }}
),

locations as (
    select * from {{ ref('stg_covid__locations') }}
),

demographics as (
    select * from {{ ref('stg_covid__demographics') }}
)

select
    reported.location_key,
    locations.country_name,
    locations.region_name,
    coalesce(
        locations.aggregation_level,
        least(length(reported.location_key) - length(replace(reported.location_key, '_', '')), 3)
    ) as aggregation_level,
    demographics.population
from reported
left join locations on reported.location_key = locations.location_key
left join demographics on reported.location_key = demographics.location_key
