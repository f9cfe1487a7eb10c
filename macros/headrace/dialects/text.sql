{# Patterns are RE2 on both targets. #}

{# The pattern's one group, or NULL if it does not match or the group is empty. #}
{% macro regex_group(text, pattern) -%}
    nullif({{ adapter.dispatch('regex_group')(text, pattern) }}, '')
{%- endmacro %}

{% macro duckdb__regex_group(text, pattern) -%}
    regexp_extract({{ text }}, '{{ pattern }}', 1)
{%- endmacro %}

{% macro bigquery__regex_group(text, pattern) -%}
    regexp_extract({{ text }}, r'{{ pattern }}')
{%- endmacro %}


{# Replaces every match. #}
{% macro regex_replace(text, pattern, replacement='') -%}
    {{ adapter.dispatch('regex_replace')(text, pattern, replacement) }}
{%- endmacro %}

{% macro duckdb__regex_replace(text, pattern, replacement) -%}
    regexp_replace({{ text }}, '{{ pattern }}', '{{ replacement }}', 'g')
{%- endmacro %}

{% macro bigquery__regex_replace(text, pattern, replacement) -%}
    regexp_replace({{ text }}, r'{{ pattern }}', r'{{ replacement }}')
{%- endmacro %}


{# An accent becomes one character with its letter, however it was stored. #}
{% macro compose_accents(text) -%}
    {{ adapter.dispatch('compose_accents')(text) }}
{%- endmacro %}

{% macro duckdb__compose_accents(text) %}nfc_normalize({{ text }}){% endmacro %}

{% macro bigquery__compose_accents(text) %}normalize({{ text }}, nfc){% endmacro %}


{# A FROM item with one row, named `alias`, for each part of the text. #}
{% macro split_to_rows(text, separator, alias) -%}
    {{ adapter.dispatch('split_to_rows')(text, separator, alias) }}
{%- endmacro %}

{% macro duckdb__split_to_rows(text, separator, alias) -%}
    unnest(split({{ text }}, '{{ separator }}')) as parts ({{ alias }})
{%- endmacro %}

{% macro bigquery__split_to_rows(text, separator, alias) -%}
    unnest(split({{ text }}, '{{ separator }}')) as {{ alias }}
{%- endmacro %}
