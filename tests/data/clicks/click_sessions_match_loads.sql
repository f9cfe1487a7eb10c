-- From the first untested day on, sessions hold every view once. Those that straddle the start
-- of that day give the count its margin; over all history there is none.
{% set since = 'timestamp ' ~ "'" ~ first_untested_day('clicks') ~ "'" %}

with

loaded as (
    select coalesce(sum(page_views), 0) as page_views
    from {{ ref('int_clicks__load_days') }}
    where is_standing and event_date >= cast({{ since }} as date)
),

sessions as (
    select
        coalesce(sum(case when started_at >= {{ since }} then page_views end), 0) as at_least,
        coalesce(sum(page_views), 0) as at_most
    from {{ ref('click_sessions') }}
    where ended_at >= {{ since }}
)

select loaded.page_views
from loaded
cross join sessions
where loaded.page_views not between sessions.at_least and sessions.at_most
