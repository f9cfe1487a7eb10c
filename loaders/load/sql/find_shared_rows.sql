-- The new rows that the old loads hold. A row that they hold twice matches its first two copies.
with

old_keys as (
    select
        old_rows.row_key,
        count(*) as row_count
    from ({{ similar_old_rows }}) as old_rows
    group by old_rows.row_key
)

select new_rows.row_position
from ({{ new_rows }}) as new_rows
inner join old_keys on new_rows.row_key = old_keys.row_key
qualify
    row_number() over (partition by new_rows.row_key order by new_rows.row_position)
    <= old_keys.row_count
