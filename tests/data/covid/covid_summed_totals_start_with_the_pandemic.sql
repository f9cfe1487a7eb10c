-- The ECDC's worldwide series starts on 2019-12-31. Sums from a later start may lack earlier cases.
{{ config(severity='warn') }}

with

earliest as (
    select min(totals_summed_from) as first_date from {{ ref('int_covid__summed_totals') }}
)

select first_date from earliest
where first_date > date '2019-12-31'
