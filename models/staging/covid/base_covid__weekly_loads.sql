{% set day = day_number('reports.date') %}

with

-- A load of one day is weekly only if it is the WHO's.
active_loads as (
    select load_id from {{ ref('stg_ledger__loads') }}
    where
        source = 'covid.epidemiology' and is_standing
        and (not is_single_day or load_id in (
            select reports._load_id from {{ source('covid', 'epidemiology') }} as reports
            where reports.who_region is not null
        ))
),

-- The first rows rule out most loads, so that they are not read whole. The ECDC's are daily.
possible_loads as (
    select reports._load_id as load_id
    from {{ source('covid', 'epidemiology') }} as reports
    inner join active_loads on reports._load_id = active_loads.load_id
    where reports._row_number <= 100000 and reports.geo_id is null
    group by reports._load_id
    having min(mod({{ day }}, 7)) = max(mod({{ day }}, 7))
),

-- The WHO's weeks end on Sundays.
one_weekday_loads as (
    select
        reports._load_id as load_id,
        count(reports.who_region) > 0 and {{ is_sunday('min(reports.date)') }} as is_from_who
    from {{ source('covid', 'epidemiology') }} as reports
    inner join possible_loads on reports._load_id = possible_loads.load_id
    group by reports._load_id
    having
        min(mod({{ day }}, 7)) = max(mod({{ day }}, 7))
        and (count(reports.who_region) > 0 or min(reports.date) < max(reports.date))
),

candidates as (
    select
        one_weekday_loads.load_id,
        one_weekday_loads.is_from_who,
        coalesce(reports.new_confirmed, 0) as new_case,
        {{ day }} - lag({{ day }}) over by_date = 7 as follows_a_week,
        reports.cumulative_confirmed - lag(reports.cumulative_confirmed) over by_date as growth
    from {{ source('covid', 'epidemiology') }} as reports
    inner join one_weekday_loads on reports._load_id = one_weekday_loads.load_id
    window by_date as (partition by reports._load_id, reports.location_key order by reports.date)
),

-- A weekly count explains the growth of the total since the row before. A daily one does not.
weekly_loads as (
    select load_id from candidates
    group by load_id
    having
        countif(is_from_who) > 0
        or 2 * countif(follows_a_week and growth != 0 and growth = new_case)
        > countif(follows_a_week and growth != 0)
        or (countif(follows_a_week) > 0 and count(growth) = 0)
)

select
    load_id,
    false as is_padded
from weekly_loads
union all
select
    load_id,
    true as is_padded
from {{ ref('base_covid__padded_loads') }}
