{#
    BigQuery skips partitions for constants but not for subqueries, so incremental models query
    their filters first and write them as literals.
#}

{#
    On BigQuery each query is a job. With a `cache_key`, an invocation runs a query once for that
    key: give the node's id if the result can change between nodes.
#}
{% macro fetch_rows(query, cache_key=none) %}
    {% if not execute %}{{ return([]) }}{% endif %}
    {% set cache = graph.get('provenance', {}).get('query_results', {}) if cache_key else {} %}
    {% if (cache_key, query) not in cache %}
        {% do cache.update({(cache_key, query): run_query(query).rows | list}) %}
    {% endif %}
    {{ return(cache[(cache_key, query)]) }}
{% endmacro %}


{% macro first_column(query, cache_key=none) %}
    {{ return(fetch_rows(query, cache_key) | map(attribute=0) | list) }}
{% endmacro %}


{% macro id_literals(ids) %}({{ ids | map('int') | sort | join(', ') or '-1' }}){% endmacro %}


{% macro id_list(query, cache_key=none) %}{{ id_literals(first_column(query, cache_key)) }}{% endmacro %}


{% macro date_list(query, cache_key=none) -%}
    ({% for day in first_column(query, cache_key) | sort or ['0001-01-01'] -%}
        date '{{ day }}'{{ ', ' if not loop.last }}
    {%- endfor %})
{%- endmacro %}


{# True where `column` is one of `days`, or is at most `days_before` before one or `days_after` after one. #}
{% macro is_in_days(column, days, days_before=0, days_after=0) -%}
    {%- set date, ranges = modules.datetime.date, [] -%}
    {%- for day in days | select | sort -%}
        {%- set first = [day.toordinal() - days_before | int, 1] | max -%}
        {%- set last = [day.toordinal() + days_after | int, date.max.toordinal()] | min -%}
        {%- set is_adjacent = ranges and first <= ranges[-1][1] + 1 -%}
        {%- do ranges.append([ranges.pop()[0] if is_adjacent else first, last]) -%}
    {%- endfor -%}
    {%- set conditions = [] -%}
    {%- for first, last in ranges + ([[ranges[0][0], ranges[-1][1]]] if ranges else []) -%}
        {%- do conditions.append(
            column ~ " between date '" ~ date.fromordinal(first) ~ "' and date '" ~ date.fromordinal(last) ~ "'"
        ) -%}
    {%- endfor -%}
    {#- The outer bounds come first: DuckDB applies those inside joins, but not an `or`. -#}
    ({{ conditions.pop() if conditions else 'false' }}
    {{- ' and (' ~ conditions | join(' or ') ~ ')' if conditions | length > 1 }}
    {{- ' or ' ~ column ~ ' is null' if none in days }})
{%- endmacro %}


{% macro timestamp_literal(timestamp) -%}
    timestamp '{{ timestamp.replace(tzinfo=none).isoformat(' ') }}'
{%- endmacro %}
