-- Counts the rows that a new load shares with each old one, as multisets. The result has a row for
-- each offset at which the new load's first or last rows are consecutive rows of the old one.
with

new_rows as ({{ new_rows }}),

new_keys as (
    select
        row_key,
        any_value(row_day) as row_day,
        any_value(row_time) as row_time,
        count(*) as row_count,
        min(row_position) as first_position,
        max(row_position) as last_position
    from new_rows
    group by row_key
),

old_matches as (
    select
        old_rows.load_id,
        old_rows.row_position,
        old_rows.row_key
    from ({{ similar_old_rows }}) as old_rows
    where old_rows.row_key in (select new_keys.row_key from new_keys)
),

shared_keys as (
    select
        old_matches.load_id,
        old_matches.row_key,
        any_value(new_keys.row_day) as row_day,
        any_value(new_keys.row_time) as row_time,
        count(*) as old_count,
        max(new_keys.row_count) as new_count,
        min(old_matches.row_position) as first_old_position,
        max(old_matches.row_position) as last_old_position,
        min(new_keys.first_position) as first_new_position,
        max(new_keys.last_position) as last_new_position
    from old_matches
    inner join new_keys on old_matches.row_key = new_keys.row_key
    group by old_matches.load_id, old_matches.row_key
),

totals as (
    select
        load_id,
        sum(least(old_count, new_count)) as shared_count,
        sum(if(old_count = new_count, old_count, 0)) as equal_frequency_count,
        count(*) as distinct_count,
        max(old_count) > 1 or (select max(new_keys.row_count) from new_keys) > 1 as has_repeats,
        min(first_old_position) as first_old_position,
        max(last_old_position) as last_old_position,
        min(first_new_position) as first_new_position,
        max(last_new_position) as last_new_position
    from shared_keys
    group by load_id
),

{% for period in periods %}
    old_{{ period }}s as (
        select
            old_rows.load_id,
            old_rows.{{ period }},
            count(*) as row_count
        from ({{ old_rows }}) as old_rows
        group by old_rows.load_id, old_rows.{{ period }}
    ),

    new_{{ period }}s as (
        select
            {{ period }},
            sum(row_count) as row_count
        from new_keys
        group by {{ period }}
    ),

    shared_{{ period }}s as (
        select
            load_id,
            {{ period }},
            sum(least(old_count, new_count)) as row_count
        from shared_keys
        group by load_id, {{ period }}
    ),

    -- A period is contained if all of one load's rows in it are shared.
    {{ period }}_totals as (
        select
            old_periods.load_id,
            sum(old_periods.row_count) as old_count,
            sum(least(old_periods.row_count, new_periods.row_count)) as comparable_count,
            max(if(
                shared_periods.row_count = least(old_periods.row_count, new_periods.row_count),
                shared_periods.row_count,
                0
            )) as largest_contained_count
        from old_{{ period }}s as old_periods
        inner join new_{{ period }}s as new_periods
            on old_periods.{{ period }} = new_periods.{{ period }}
        left join shared_{{ period }}s as shared_periods
            on
                old_periods.load_id = shared_periods.load_id
                and old_periods.{{ period }} = shared_periods.{{ period }}
        group by old_periods.load_id
    ),
{% endfor %}

runs as (
    select
        old_matches.load_id,
        old_matches.row_position - new_rows.row_position as run_offset,
        count(*) as run_length,
        count(distinct new_rows.row_key) as run_distinct_count,
        countif(shared_keys.old_count = 1 and shared_keys.new_count = 1) as run_unique_count,
        min(new_rows.row_position) as run_start,
        max(new_rows.row_position) as run_end
    from new_rows
    inner join old_matches on new_rows.row_key = old_matches.row_key
    inner join shared_keys
        on old_matches.load_id = shared_keys.load_id and old_matches.row_key = shared_keys.row_key
    where
        new_rows.row_position <= {{ edge_rows }}
        or new_rows.row_position > {{ new_row_count }} - {{ edge_rows }}
    group by old_matches.load_id, run_offset
),

-- A shorter run counts only where one load ends and the other starts.
complete_runs as (
    select runs.*
    from runs
    inner join totals on runs.load_id = totals.load_id
    where
        runs.run_length >= least({{ run_rows }}, {{ new_row_count }})
        or (
            runs.run_end = runs.run_length
            and runs.run_end + runs.run_offset = totals.last_old_position
        )
        or (
            runs.run_start = {{ new_row_count }} - runs.run_length + 1
            and runs.run_start + runs.run_offset = totals.first_old_position
        )
    qualify
        row_number() over (
            partition by runs.load_id order by runs.run_length desc, abs(runs.run_offset) asc
        ) <= 2 * {{ run_rows }}
)

select
    totals.*,
    {% for period in periods %}
        {{ period }}_totals.old_count as {{ period }}_old_count,
        {{ period }}_totals.comparable_count as {{ period }}_comparable_count,
        {{ period }}_totals.largest_contained_count as {{ period }}_largest_contained_count,
    {% endfor %}
    complete_runs.run_offset,
    complete_runs.run_length,
    complete_runs.run_distinct_count,
    complete_runs.run_unique_count,
    complete_runs.run_start,
    complete_runs.run_end
from totals
{% for period in periods %}
    left join {{ period }}_totals on totals.load_id = {{ period }}_totals.load_id
{% endfor %}
left join complete_runs on totals.load_id = complete_runs.load_id
