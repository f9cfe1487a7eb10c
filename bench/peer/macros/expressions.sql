{% macro clean_text(text) -%}
    nullif(trim(
        replace(nfc_normalize({{ text }}), chr(160), ' '), ' ' || chr(9) || chr(10) || chr(13)
    ), '')
{%- endmacro %}


{# Exports often write the id 17850 as 17850.0. #}
{% macro clean_id(text) -%}
    regexp_replace({{ clean_text(text) }}, '^([0-9]+)[.]0+$', '\1')
{%- endmacro %}


{% macro per_100k(count) -%}
    cast({{ count }} as double) / nullif(population, 0) * 100000
{%- endmacro %}
