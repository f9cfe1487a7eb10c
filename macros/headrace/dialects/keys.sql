{# A FROM item that holds at least every row whose key repeats, for a test to group. #}
{% macro select_duplicate_candidates(model, columns) -%}
    {{ adapter.dispatch('select_duplicate_candidates')(model, columns) }}
{%- endmacro %}

{% macro default__select_duplicate_candidates(model, columns) %}{{ model }}{% endmacro %}

{# Sorting hashes is about three times as fast as grouping millions of distinct keys. #}
{% macro duckdb__select_duplicate_candidates(model, columns) -%}
    {%- set key_hash = 'hash(' ~ columns | join(', ') ~ ')' -%}
    (
        select * from {{ model }}
        where {{ key_hash }} in (
            select key_hash from (select {{ key_hash }} as key_hash from {{ model }})
            qualify key_hash = lag(key_hash) over (order by key_hash)
        )
    ) as candidates
{%- endmacro %}


{# dbt's own `unique` test, run on those candidates. #}
{% macro duckdb__test_unique(model, column_name) %}
    {{ dbt.default__test_unique(select_duplicate_candidates(model, [column_name]), column_name) }}
{% endmacro %}
