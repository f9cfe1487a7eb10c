{# What the click marts must recompute. On a first or full build, each condition is true. #}

{% macro changed_clicks(column) -%}
    select distinct {{ column }} from {{ ref('int_clicks__load_days') }}
    where revision > {{ checkpoint(this) }}
{%- endmacro %}


{% macro is_stale_day() %}{{ is_changed_day('clicks', 'event_date') }}{% endmacro %}


{% macro is_stale_load() -%}
    {% if is_incremental() -%}
        load_id in {{ id_list(changed_clicks('load_id'), model.unique_id) }}
    {%- else %}true{% endif %}
{%- endmacro %}


{% macro session_gap_seconds() %}{{ return(30 * 60) }}{% endmacro %}


{# A row for each series of consecutive changed days, widened by the gap that a session spans. #}
{% macro stale_periods() -%}
    select
        {{ add_seconds('min(midnight)', -session_gap_seconds()) }} as period_start,
        {{ add_seconds('max(midnight)', 86400 + session_gap_seconds()) }} as period_end
    from (
        select
            cast(event_date as timestamp) as midnight,
            {{ day_number('event_date') }} - row_number() over (order by event_date) as series
        from ({{ changed_clicks('event_date') }}) as changed_days
    ) as numbered_days
    group by series
{%- endmacro %}


{% macro session_overlaps(period_start, period_end) -%}
    (ended_at >= {{ timestamp_literal(period_start) }}
    and started_at <= {{ timestamp_literal(period_end) }})
{%- endmacro %}


{% macro is_stale_session() -%}
    {% if is_incremental() -%}
        (false
        {%- for period_start, period_end in fetch_rows(stale_periods(), model.unique_id) %}
            or {{ session_overlaps(period_start, period_end) }}
        {%- endfor %})
    {%- else %}true{% endif %}
{%- endmacro %}


{# The events of the stale periods, and of every session that overlaps one, however long. #}
{% macro is_in_stale_session() -%}
    {% if is_incremental() -%}
        {%- set extents = [] -%}
        {%- for period_start, period_end in fetch_rows(stale_periods(), model.unique_id) %}
            {%- set extent -%}
                select min(started_at), max(ended_at)
                from (
                    select started_at, ended_at from {{ this }}
                    where {{ session_overlaps(period_start, period_end) }}
                    union all
                    select {{ timestamp_literal(period_start) }}, {{ timestamp_literal(period_end) }}
                ) as sessions_and_period
            {%- endset %}
            {%- do extents.extend(fetch_rows(extent)) %}
        {%- endfor -%}
        {#- The dates repeat the times, since only `event_date` lets BigQuery skip partitions. -#}
        (false
        {%- for first_event_at, last_event_at in extents %}
            or event_date between date '{{ first_event_at.date() }}' and date '{{ last_event_at.date() }}'
        {%- endfor %})
        and (false
        {%- for first_event_at, last_event_at in extents %}
            or event_at between {{ timestamp_literal(first_event_at) }}
            and {{ timestamp_literal(last_event_at) }}
        {%- endfor %})
    {%- else %}true{% endif %}
{%- endmacro %}
