{# Schemas take their plain names in DuckDB, and BIGQUERY_DATASET as a prefix in BigQuery. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ adapter.dispatch('layer_schema')(custom_schema_name or 'marts') }}
{%- endmacro %}

{% macro duckdb__layer_schema(layer) %}{{ layer }}{% endmacro %}

{% macro bigquery__layer_schema(layer) %}{{ target.schema }}_{{ layer }}{% endmacro %}
