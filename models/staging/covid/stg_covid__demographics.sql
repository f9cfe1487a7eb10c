with

demographics as (
    {{ standing_rows('covid', 'demographics') }}
)

select
    _load_id as load_id,
    {{ clean_text('location_key') }} as location_key,
    population
from demographics
