with

days as (
    select * from {{ ref('covid_country_daily') }}
),

-- A first total has no earlier one to compare with, so its new count says whether it changed.
changes as (
    select
        *,
        coalesce(
            total_case - last_value(total_case ignore nulls) over earlier_days,
            if(total_case is null, null, new_case)
        ) as case_change,
        coalesce(
            total_death - last_value(total_death ignore nulls) over earlier_days,
            if(total_death is null, null, new_death)
        ) as death_change
    from days
    window earlier_days as (
        partition by location_key order by record_date
        rows between unbounded preceding and 1 preceding
    )
),

countries as (
    select
        location_key,
        country_name,
        population,
        max(if(case_change != 0, record_date, null)) as total_case_changed_on,
        max(if(death_change != 0, record_date, null)) as total_death_changed_on
    from changes
    group by location_key, country_name, population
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
    end as death_rank,
    countries.total_case_changed_on,
    countries.total_death_changed_on,
    coalesce(last_cases.totals_summed_from, last_deaths.totals_summed_from) as totals_summed_from
from countries
left join last_cases on countries.location_key = last_cases.location_key
left join last_deaths on countries.location_key = last_deaths.location_key
