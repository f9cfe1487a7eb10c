-- The new rows that equal the old load's row at a fixed offset.
with

new_rows as ({{ new_rows }}),

old_rows as ({{ similar_old_rows }})

select new_rows.row_position
from new_rows
inner join old_rows
    on
        new_rows.row_position + {{ offset }} = old_rows.row_position
        and new_rows.row_key = old_rows.row_key
