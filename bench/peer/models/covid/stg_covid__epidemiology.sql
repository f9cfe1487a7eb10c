{{ config(materialized='view') }}

select
    {{ clean_text('location_key') }} as location_key,
    date as record_date,
    new_confirmed as new_case,
    new_deceased as new_death,
    cumulative_confirmed as total_case,
    cumulative_deceased as total_death
from {{ source('raw', 'epidemiology') }}
