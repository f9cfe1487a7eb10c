{# As select_duplicate_candidates, where the key's column `sequence` counts upward within the others. #}
{% macro select_sequence_duplicate_candidates(model, columns, sequence) -%}
    {{ adapter.dispatch('select_sequence_duplicate_candidates')(model, columns, sequence) }}
{%- endmacro %}

{% macro default__select_sequence_duplicate_candidates(model, columns, sequence) %}{{ model }}{% endmacro %}

{# 64 values make one group, in which each sets one bit. That is five times as fast as sorting hashes. #}
{% macro duckdb__select_sequence_duplicate_candidates(model, columns, sequence) -%}
    {%- set index = 'case when typeof(' ~ sequence ~ ") = 'DATE' then "
        ~ day_number(sequence ~ '::date') ~ ' else try_cast(' ~ sequence ~ ' as bigint) end' -%}
    {%- set group_hash = 'hash(' ~ (columns | reject('==', sequence) | list + [index ~ ' >> 6']) | join(', ') ~ ')' -%}
    (
        select * from {{ model }}
        where {{ group_hash }} in (
            select {{ group_hash }} from {{ model }} group by 1
            having count(*) > coalesce(bit_count(bit_or(1::ubigint << ({{ index }} & 63)::ubigint)), 1)
        )
    ) as candidates
{%- endmacro %}
