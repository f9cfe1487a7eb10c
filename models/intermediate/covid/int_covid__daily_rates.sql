{% set total_case = 'coalesce(counts.total_case, sums.total_case)' %}
{% set total_death = 'coalesce(counts.total_death, sums.total_death)' %}

with

counts as (
    select * from {{ ref('int_covid__daily_counts') }}
),

places as (
    select * from {{ ref('int_covid__places') }}
),

sums as (
    select * from {{ ref('int_covid__summed_totals') }}
)

select
    counts.record_date,
    counts.location_key,
    places.country_name,
    places.region_name,
    places.aggregation_level,
    places.population,
    counts.new_case,
    counts.new_death,
    {{ total_case }} as total_case,
    {{ total_death }} as total_death,
    {{ per_100k('counts.new_case') }} as new_case_per_100k_pop,
    {{ per_100k('counts.new_death') }} as new_death_per_100k_pop,
    {{ per_100k(total_case) }} as total_case_per_100k_pop,
    {{ per_100k(total_death) }} as total_death_per_100k_pop,
    {{ per_100k('counts.new_case_7d') }} as new_case_7d_per_100k_pop,
    {{ per_100k('counts.new_death_7d') }} as new_death_7d_per_100k_pop,
    counts.days_reported_7d,
    {{ per_100k('counts.new_case_14d') }} as new_case_14d_per_100k_pop,
    {{ per_100k('counts.new_death_14d') }} as new_death_14d_per_100k_pop,
    counts.days_reported_14d,
    counts.days_covered,
    sums.totals_summed_from
from counts
inner join places on counts.location_key = places.location_key
left join sums on counts.location_key = sums.location_key and counts.record_date = sums.record_date
