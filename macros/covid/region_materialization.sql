{#
    As a view of published tables, covid_region_daily costs a build nothing. On BigQuery a view's
    readers would need access to the intermediate dataset too, so there it is a table.
#}
{% macro region_materialization() %}{{ return(adapter.dispatch('region_materialization')()) }}{% endmacro %}

{% macro duckdb__region_materialization() %}{{ return('view') }}{% endmacro %}

{% macro bigquery__region_materialization() %}{{ return('table') }}{% endmacro %}
