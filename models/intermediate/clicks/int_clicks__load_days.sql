{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    unique_key=['load_id', 'event_date']
) }}

select
    load_id,
    event_date,
    is_standing,
    revision,
    count(*) as page_views
from {{ ref('base_clicks__events') }}
where {{ is_changed_load('clicks.events') }}
group by load_id, event_date, is_standing, revision
