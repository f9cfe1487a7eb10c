-- On each day, the events and the page figures hold as many views as were loaded.
with

views as (
    select
        event_date,
        page_views as loaded,
        0 as in_events,
        0 as in_pages
    from {{ ref('int_clicks__load_days') }}
    where is_standing and {{ is_untested_day('clicks') }}
    union all
    select
        event_date,
        0 as loaded,
        1 as in_events,
        0 as in_pages
    from {{ ref('click_events') }}
    where {{ is_untested_day('clicks') }}
    union all
    select
        event_date,
        0 as loaded,
        0 as in_events,
        page_views as in_pages
    from {{ ref('click_pages_daily') }}
    where {{ is_untested_day('clicks') }}
)

select event_date
from views
group by event_date
having sum(loaded) != sum(in_events) or sum(loaded) != sum(in_pages)
