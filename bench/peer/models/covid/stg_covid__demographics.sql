{{ config(materialized='view') }}

select
    {{ clean_text('location_key') }} as location_key,
    population
from {{ source('raw', 'demographics') }}
