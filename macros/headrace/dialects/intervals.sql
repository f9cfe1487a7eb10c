{% macro add_seconds(timestamp, seconds) -%}
    {{ adapter.dispatch('add_seconds')(timestamp, seconds) }}
{%- endmacro %}

{% macro duckdb__add_seconds(timestamp, seconds) -%}
    ({{ timestamp }} + to_seconds({{ seconds }}))
{%- endmacro %}

{% macro bigquery__add_seconds(timestamp, seconds) -%}
    timestamp_add({{ timestamp }}, interval {{ seconds }} second)
{%- endmacro %}
