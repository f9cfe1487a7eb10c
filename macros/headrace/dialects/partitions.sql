{# A model's `partition_by`. DuckDB has no partitions: it skips blocks by their ranges. #}
{% macro partition_on(column, data_type, granularity='day') %}
    {{ return(adapter.dispatch('partition_on')(column, data_type, granularity)) }}
{% endmacro %}

{% macro duckdb__partition_on(column, data_type, granularity) %}{{ return(none) }}{% endmacro %}

{% macro bigquery__partition_on(column, data_type, granularity) %}
    {{ return({'field': column, 'data_type': data_type, 'granularity': granularity}) }}
{% endmacro %}
