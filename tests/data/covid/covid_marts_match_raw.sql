-- The two daily marts hold every staged report, and staging holds all of the newest load
-- but its aggregates, unless an earlier weekly report may cover some of it.
{% set is_untested = is_untested_day('covid', 'record_date', 0, 13) %}

with

newest_load as (
    select max(load_id) as load_id
    from {{ ref('stg_ledger__loads') }}
    where source = 'covid.epidemiology' and is_standing
),

raw_totals as (
    select
        count(*) as reports,
        coalesce(sum(epidemiology.new_confirmed), 0) as cases
    from {{ source('covid', 'epidemiology') }} as epidemiology
    inner join newest_load on epidemiology._load_id = newest_load.load_id
    where
        {{ is_untested_day('covid', 'epidemiology.date', 0, 13) }}
        and (
            epidemiology.iso_code is null
            or not starts_with({{ clean_text('epidemiology.location_key') }}, 'OWID_')
            or {{ clean_text('epidemiology.location_key') }} in (
                select codes.published_code from {{ ref('country_codes') }} as codes
            )
        )
),

earlier_weeks as (
    select count(*) as reports
    from {{ ref('base_covid__weekly_reports') }} as weeks
    inner join newest_load on weeks.load_id < newest_load.load_id
    where weeks.is_current
),

staged as (
    select
        count(*) as reports,
        sum(reports.new_case) as cases,
        sum(reports.new_death) as deaths,
        count(newest_load.load_id) as newest_reports,
        sum(case when newest_load.load_id is not null then reports.new_case end) as newest_cases
    from {{ ref('stg_covid__epidemiology') }} as reports
    left join newest_load on reports.load_id = newest_load.load_id
    where {{ is_untested }}
),

marts as (
    select
        count(*) as reports,
        sum(new_case) as cases,
        sum(new_death) as deaths
    from (
        select
            new_case,
            new_death
        from {{ ref('covid_country_daily') }}
        where {{ is_untested }}
        union all
        select
            new_case,
            new_death
        from {{ ref('covid_region_daily') }}
        where {{ is_untested }}
    ) as all_levels
)

select staged.*
from staged
cross join raw_totals
cross join marts
cross join earlier_weeks
where
    (
        earlier_weeks.reports = 0
        and (
            staged.newest_reports != raw_totals.reports
            or coalesce(staged.newest_cases, 0) != raw_totals.cases
        )
    )
    or staged.reports != marts.reports
    or staged.cases is distinct from marts.cases
    or staged.deaths is distinct from marts.deaths
