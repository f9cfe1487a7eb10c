{# A cast to a declared type. Bare NUMERIC, for one, has three decimal places in DuckDB. #}
{% macro cast_to(value, data_type) %}cast({{ value }} as {{ stored_type(data_type) }}){% endmacro %}


{# An 8-byte float, or NULL where there is nothing to divide by. #}
{% macro ratio(part, whole) -%}
    {{ cast_to(part, 'float64') }} / nullif({{ whole }}, 0)
{%- endmacro %}


{% macro per_100k(count) %}{{ ratio(count, 'population') }} * 100000{% endmacro %}
