{# Days since 1970, which lets a window frame count calendar days. #}
{% macro day_number(date) %}{{ adapter.dispatch('day_number')(date) }}{% endmacro %}

{% macro duckdb__day_number(date) %}({{ date }} - date '1970-01-01'){% endmacro %}

{% macro bigquery__day_number(date) %}unix_date({{ date }}){% endmacro %}


{# Subtracting these gives elapsed time, where date_diff would count boundaries crossed. #}
{% macro epoch_micros(timestamp) %}{{ adapter.dispatch('epoch_micros')(timestamp) }}{% endmacro %}

{% macro duckdb__epoch_micros(timestamp) %}epoch_us({{ timestamp }}){% endmacro %}

{% macro bigquery__epoch_micros(timestamp) %}unix_micros({{ timestamp }}){% endmacro %}


{% macro first_of_month(date) %}{{ adapter.dispatch('first_of_month')(date) }}{% endmacro %}

{% macro duckdb__first_of_month(date) %}cast(date_trunc('month', {{ date }}) as date){% endmacro %}

{% macro bigquery__first_of_month(date) %}date_trunc({{ date }}, month){% endmacro %}
