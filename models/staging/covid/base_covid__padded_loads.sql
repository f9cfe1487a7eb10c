-- Our World in Data can give a week's count on its Sunday, and zeros on the other six days.
with

reports as (
    select
        load_id,
        record_date,
        {{ is_sunday('record_date') }} as is_sunday,
        new_case != 0 or new_death != 0 as has_count
    from {{ ref('base_covid__reports') }}
    where publisher = 'OWID'
)

select load_id
from reports
group by load_id
having
    countif(not is_sunday) > 0
    and count(distinct case when has_count then record_date end) > 1
    and count(case when has_count and not is_sunday then 1 end) = 0
