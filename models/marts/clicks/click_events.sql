{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    partition_by=partition_on('event_date', 'date'),
    cluster_by=['load_id'],
    pre_hook="{{ delete_stale_rows(is_stale_day() ~ ' and ' ~ is_stale_load()) }}",
    post_hook="{{ save_checkpoint(ref('int_clicks__load_days')) }}"
) }}

with

-- Keeping to the loads listed there leaves one that arrives during the build for the next.
events as (
    select * from {{ ref('stg_clicks__events') }}
    where
        {{ is_stale_load() }}
        and load_id in (select listed.load_id from {{ ref('int_clicks__load_days') }} as listed)
),

-- Patterns are tried once for each distinct string, not for each view.
sent_names as (
    select distinct device_name from {{ ref('base_clicks__events') }}
    where is_standing and {{ is_stale_load() }}
),

matches as (
    select
        device_name,
        device,
        0 as priority
    from {{ ref('device_names') }}
    union all
    select
        sent_names.device_name,
        patterns.device,
        patterns.priority
    from sent_names
    cross join {{ ref('user_agent_patterns') }} as patterns
    where sent_names.device_name like patterns.pattern
),

devices as (
    select * from matches
    qualify row_number() over (partition by device_name order by priority, device) = 1
)

select
    events.user_id,
    events.event_at,
    events.page_url,
    events.page_path,
    case
        when events.device_name is null then 'unknown' else coalesce(devices.device, 'other')
    end as device,
    events.page_host,
    events.utm_source,
    events.utm_medium,
    events.utm_campaign,
    events.utm_term,
    events.utm_content,
    events.event_date,
    events.load_id,
    events.row_number
from events
left join devices on events.device_name = devices.device_name
