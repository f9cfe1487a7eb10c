{{ config(materialized='view') }}

select
    {{ clean_text('location_key') }} as location_key,
    {{ clean_text('country_name') }} as country_name,
    {{ clean_text('subregion1_name') }} as region_name,
    aggregation_level
from {{ source('raw', 'locations') }}
