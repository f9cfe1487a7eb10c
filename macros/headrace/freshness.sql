{# Source freshness: when the newest active load of a raw table arrived. #}
{% macro last_loaded_at(relation) -%}
    select max(loaded_at) from {{ relation.incorporate(path={'identifier': 'loads'}) }}
    where status = 'loaded' and replace(source, '.', '_') = '{{ relation.identifier }}'
{%- endmacro %}
