with

events as (
    select * from {{ source('clicks', 'events') }}
),

loads as (
    select * from {{ ref('stg_ledger__loads') }}
)

select
    events._load_id as load_id,
    events._row_number as row_number,
    coalesce({{ clean_id('events.user_id') }}, '(unknown)') as user_id,
    events.timestamp as event_at,
    cast(events.timestamp as date) as event_date,
    coalesce({{ clean_text('events.page_url') }}, '') as page_url,
    lower(coalesce(
        {{ clean_text('events.device') }}, {{ clean_text('events.user_agent') }}
    )) as device_name,
    loads.is_standing,
    loads.revision
from events
inner join loads on events._load_id = loads.load_id
