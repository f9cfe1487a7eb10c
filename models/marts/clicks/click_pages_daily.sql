-- depends_on: {{ ref('int_clicks__load_days') }}
{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    partition_by=partition_on('event_date', 'date'),
    pre_hook='{{ delete_stale_rows(is_stale_day()) }}',
    post_hook="{{ inherit_checkpoint(ref('click_events')) }}"
) }}

select
    event_date,
    page_path,
    device,
    count(*) as page_views,
    count(distinct user_id) as users
from {{ ref('click_events') }}
where {{ is_stale_day() }}
group by event_date, page_path, device
