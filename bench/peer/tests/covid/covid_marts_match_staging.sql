with

marts as (
    select new_case from {{ ref('covid_country_daily') }}
    union all
    select new_case from {{ ref('covid_region_daily') }}
)

select sum(marts.new_case) as new_case
from marts
having sum(marts.new_case) != (
    select sum(reports.new_case) from {{ ref('stg_covid__epidemiology') }} as reports
)
