{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    unique_key='location_key',
    pre_hook="{{ delete_stale_rows(list_new_report_loads() is none) }}",
    post_hook="{{ save_checkpoint(ref('int_covid__load_days')) }}"
) }}

{% set columns = ['country_name', 'aggregation_level', 'population'] %}
{% set new_load_ids = list_new_report_loads() %}

with

descriptions as (
    select
        location_key,
        {{ columns | join(', ') }},
        max(load_id) as load_id
    from {{ ref('base_covid__reports') }}
    where {{ 'true' if new_load_ids is none else 'load_id in ' ~ id_literals(new_load_ids) }}
    group by location_key, {{ columns | join(', ') }}
    {% if new_load_ids is not none %}
        union all
        select * from {{ this }}
    {% endif %}
)

select distinct
    location_key,
    {% for column in columns %}
        first_value({{ column }}) over (
            partition by location_key order by {{ column }} is null, load_id desc, {{ column }} desc
        ) as {{ column }},
    {% endfor %}
    max(load_id) over (partition by location_key) as load_id
from descriptions
