with

locations as (
    {{ standing_rows('covid', 'locations') }}
)

select
    _load_id as load_id,
    {{ clean_text('location_key') }} as location_key,
    {{ clean_text('country_name') }} as country_name,
    coalesce(
        {{ clean_text('locality_name') }},
        {{ clean_text('subregion2_name') }},
        {{ clean_text('subregion1_name') }}
    ) as region_name,
    aggregation_level
from locations
