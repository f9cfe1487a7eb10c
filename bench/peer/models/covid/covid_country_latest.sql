with

days as (
    select * from {{ ref('covid_country_daily') }}
),

countries as (
    select distinct
        location_key,
        country_name,
        population
    from days
),

last_cases as (
    select * from days
    where total_case is not null
    qualify record_date = max(record_date) over (partition by location_key)
),

last_deaths as (
    select * from days
    where total_death is not null
    qualify record_date = max(record_date) over (partition by location_key)
)

select
    countries.location_key,
    countries.country_name,
    countries.population,
    last_cases.record_date,
    last_cases.total_case,
    last_cases.total_case_per_100k_pop,
    case
        when last_cases.total_case_per_100k_pop is not null
            then rank() over (order by last_cases.total_case_per_100k_pop desc nulls last)
    end as case_rank,
    last_deaths.record_date as death_record_date,
    last_deaths.total_death,
    last_deaths.total_death_per_100k_pop,
    case
        when last_deaths.total_death_per_100k_pop is not null
            then rank() over (order by last_deaths.total_death_per_100k_pop desc nulls last)
    end as death_rank
from countries
left join last_cases on countries.location_key = last_cases.location_key
left join last_deaths on countries.location_key = last_deaths.location_key
