select
    location_key,
    record_date
from {{ ref('covid_region_daily') }}
group by location_key, record_date
having count(*) > 1 or record_date is null
