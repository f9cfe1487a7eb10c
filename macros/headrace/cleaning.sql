{# Trims, and spells look-alike spaces and accents one way. Blank text becomes NULL. #}
{% macro clean_text(text) -%}
    nullif(trim(
        replace({{ compose_accents(text) }}, chr(160), ' '), ' ' || chr(9) || chr(10) || chr(13)
    ), '')
{%- endmacro %}


{# As clean_text, and 17850.0 is 17850: exports often write a whole-number id as a float. #}
{% macro clean_id(text) -%}
    {{ regex_replace(clean_text(text), '^([0-9]+)[.]0+$', '\\1') }}
{%- endmacro %}
