with

reports as (
    select
        *,
        {{ clean_text('location_key') }} as published_code,
        case
            when geo_id is not null then 'ECDC'
            when iso_code is not null then 'OWID'
            when who_region is not null then 'WHO'
        end as publisher
    from {{ source('covid', 'epidemiology') }}
    where _load_id in (
        select loads.load_id from {{ ref('stg_ledger__loads') }} as loads
        where loads.source = 'covid.epidemiology' and loads.is_standing
    )
),

codes as (
    select * from {{ ref('country_codes') }}
)

select
    reports._load_id as load_id,
    reports.publisher,
    coalesce(codes.location_key, reports.published_code) as location_key,
    reports.date as record_date,
    reports.new_confirmed as new_case,
    reports.new_deceased as new_death,
    reports.cumulative_confirmed as total_case,
    reports.cumulative_deceased as total_death,
    {{ clean_text(
        "case when reports.publisher = 'ECDC' then replace(reports.country_name, '_', ' ')"
        ~ ' else reports.country_name end'
    ) }} as country_name,
    reports.aggregation_level,
    reports.population
from reports
left join codes
    on reports.publisher = codes.publisher and reports.published_code = codes.published_code
-- An OWID_ code that the seed lacks is an aggregate, which repeats the counts of its countries.
where
    reports.iso_code is null
    or not starts_with(coalesce(codes.location_key, reports.published_code), 'OWID_')
