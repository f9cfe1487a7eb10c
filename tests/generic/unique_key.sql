{#
    No two rows share these columns' values. Two NULLs count as the same value. `sequence` is the
    one of them, a date or an integer, that counts upward within the others; it only saves time.
    `after` is a ref() that the test must wait for.
#}
{% test unique_key(model, columns, sequence=none, after=none) %}

select
    {{ columns | join(', ') }},
    count(*) as row_count
from {{
    select_sequence_duplicate_candidates(model, columns, sequence) if sequence in columns
    else select_duplicate_candidates(model, columns)
}}
group by {{ columns | join(', ') }}
having count(*) > 1

{% endtest %}
