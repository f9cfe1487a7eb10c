{# Day 3 was a Sunday. #}
{% macro is_sunday(date) %}(mod({{ day_number(date) }}, 7) = 3){% endmacro %}


{# Whether a row of `reports` only fills a day between two weekly reports. #}
{% macro is_padding(weekly_loads, reports) -%}
    ({{ weekly_loads }}.is_padded and not {{ is_sunday(reports ~ '.record_date') }})
{%- endmacro %}
