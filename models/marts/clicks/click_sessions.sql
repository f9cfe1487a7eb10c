-- depends_on: {{ ref('int_clicks__load_days') }}
{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    partition_by=partition_on('ended_at', 'timestamp'),
    cluster_by=['user_id'],
    pre_hook='{{ delete_stale_rows(is_stale_session()) }}',
    post_hook="{{ inherit_checkpoint(ref('click_events')) }}"
) }}

with

events as (
    select
        user_id,
        event_at,
        page_path,
        device,
        {{ epoch_micros('event_at') }} as micros
    from {{ ref('click_events') }}
    where {{ is_in_stale_session() }}
),

-- Views at one instant are ordered by page, so that arrival order never decides anything.
neighbours as (
    select
        *,
        row_number() over in_order as view_number,
        coalesce(
            micros - lag(micros) over in_order > {{ session_gap_seconds() * 1000000 }}, true
        ) as is_entry,
        coalesce(
            lead(micros) over in_order - micros > {{ session_gap_seconds() * 1000000 }}, true
        ) as is_exit
    from events
    window in_order as (partition by user_id order by event_at, page_path, device)
),

-- Among entries and exits alone, a session ends on its own entry or on the next row.
edges as (
    select
        *,
        lead(event_at) over in_order as next_event_at,
        lead(page_path) over in_order as next_page_path,
        lead(view_number) over in_order as next_view_number
    from neighbours
    where is_entry or is_exit
    window in_order as (partition by user_id order by view_number)
),

sessions as (
    select
        user_id,
        event_at as started_at,
        case when is_exit then event_at else next_event_at end as ended_at,
        case when is_exit then 1 else next_view_number - view_number + 1 end as page_views,
        page_path as entry_page,
        case when is_exit then page_path else next_page_path end as exit_page,
        device
    from edges
    where is_entry
)

select * from sessions
where {{ is_stale_session() }}
