{{ config(
    materialized='incremental',
    meta={'follows_ledger': true},
    partition_by=partition_on('record_date', 'date', 'month'),
    cluster_by=['location_key'],
    pre_hook="{{ delete_stale_rows(is_changed_day('covid', 'record_date', 0, 13)) }}",
    post_hook="{{ save_checkpoint(ref('int_covid__load_days')) }}"
) }}

-- A report is in the sums of the 13 days after it, and its own sums need the 13 days before it.
with

reports as (
    select
        *,
        {{ day_number('record_date') }} as day_number
    from {{ ref('stg_covid__epidemiology') }}
    where {{ is_changed_day('covid', 'record_date', 13, 13) }}
),

sums as (
    select
        record_date,
        location_key,
        new_case,
        new_death,
        total_case,
        total_death,
        days_covered,
        cast(sum(new_case) over last_7_days as int64) as new_case_7d,
        cast(sum(new_death) over last_7_days as int64) as new_death_7d,
        count(new_case) over last_7_days as days_reported_7d,
        cast(sum(new_case) over last_14_days as int64) as new_case_14d,
        cast(sum(new_death) over last_14_days as int64) as new_death_14d,
        count(new_case) over last_14_days as days_reported_14d
    from reports
    window
        last_7_days as (
            partition by location_key order by day_number
            range between 6 preceding and current row
        ),
        last_14_days as (
            partition by location_key order by day_number
            range between 13 preceding and current row
        )
)

select * from sums
where {{ is_changed_day('covid', 'record_date', 0, 13) }}
