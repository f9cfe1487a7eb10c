select
    record_date,
    location_key,
    country_name,
    population,
    new_case,
    new_death,
    total_case,
    total_death,
    new_case_per_100k_pop,
    new_death_per_100k_pop,
    total_case_per_100k_pop,
    total_death_per_100k_pop,
    new_case_7d_per_100k_pop,
    new_death_7d_per_100k_pop,
    days_reported_7d,
    new_case_14d_per_100k_pop,
    new_death_14d_per_100k_pop,
    days_reported_14d
from {{ ref('int_covid__daily_rates') }}
where aggregation_level = 0
