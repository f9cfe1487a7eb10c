{#
    Models that recompute only the days that changed. A pipeline's int_<pipeline>__load_days model
    lists each `event_date` that a load affects, with that load's `load_id` and `revision`.
#}

{# The SQL of such a model, for a source's date or timestamp column. It only ever adds rows. #}
{% macro select_load_days(source_name, table_name, column) -%}
    {%- set relation = source(source_name, table_name) -%}
    {%- set node = find_source(source_name, table_name) -%}
    {%- set day = 'cast(raw_rows.' ~ adapter.quote(column) ~ ' as date)' -%}
    {%- set key = merge_key(node, 'raw_rows') -%}
    with

    changed_loads as (
        select load_id, revision, is_full_sync from {{ ref('stg_ledger__loads') }}
        where source = '{{ source_name }}.{{ table_name }}'
            and {{ is_changed_load(source_name ~ '.' ~ table_name) }}
    ),

    versions as (
        select
            raw_rows._load_id as load_id,
            {% for value in key %}{{ value }} as _key_{{ loop.index }}, {% endfor -%}
            {{ 'raw_rows._is_deleted' if is_synced(node) else 'false' }} as is_deleted,
            {{ day }} as event_date
        from {{ relation }} as raw_rows
    ),

    changed_versions as (
        select * from versions where load_id in (select load_id from changed_loads)
    ),

    days as (
    {%- if key and column not in node.config.meta['key'] %}
        {#- A row replaces the earlier versions of its key, which may be of other days. #}
        {%- set key_names %}{% for _ in key %}_key_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor %}{% endset %}
        select distinct changed_versions.load_id, key_days.event_date
        from changed_versions
        inner join (
            select distinct {{ key_names }}, event_date from versions where is_deleted is not true
        ) as key_days using ({{ key_names }})
    {%- else %}
        select distinct load_id, event_date from changed_versions
    {%- endif %}
    {%- if is_synced(node) %}
        {#- A full sync replaces every row, whatever its key. #}
        union distinct
        select changed_loads.load_id, all_days.event_date
        from changed_loads
        cross join (select distinct event_date from versions where is_deleted is not true) as all_days
        where changed_loads.is_full_sync
    {%- endif %}
    )

    select days.load_id, changed_loads.revision, days.event_date
    from days
    inner join changed_loads on days.load_id = changed_loads.load_id
{%- endmacro %}


{#
    True where `column` is a day that changed since this model's checkpoint, or is at most
    `days_before` before one or `days_after` after one. Always true on a full build, and after a
    change to a source that the load-days model does not cover.
#}
{% macro is_changed_day(pipeline, column, days_before=0, days_after=0) -%}
    {%- set load_days = ref('int_' ~ pipeline ~ '__load_days') -%}
    {%- if is_incremental() and not have_other_sources_changed(pipeline) -%}
        {%- set query = 'select distinct event_date from ' ~ load_days ~ ' where revision > ' ~ checkpoint(this) -%}
        {{ is_in_days(column, first_column(query, model.unique_id), days_before, days_after) }}
    {%- else %}true{% endif %}
{%- endmacro %}


{% macro get_load_days_id(pipeline) %}
    {{ return('model.' ~ project_name ~ '.int_' ~ pipeline ~ '__load_days') }}
{% endmacro %}


{% macro have_other_sources_changed(pipeline) %}
    {% set covered, names = list_upstream_sources([get_load_days_id(pipeline)]), [] %}
    {% for node in list_upstream_sources([model.unique_id]) if node not in covered %}
        {% if not node.config.meta.get('mode') %}{{ return(true) }}{% endif %}
        {% do names.append(node.source_name ~ '.' ~ node.name) %}
    {% endfor %}
    {{ return(names and first_column(
        'select 1 from ' ~ ledger_table('loads') ~ " where source in ('" ~ names | join("', '") ~ "')"
        ~ " and status not in ('refused', 'skipped') and revision > " ~ checkpoint(this) ~ ' limit 1',
        model.unique_id
    )) }}
{% endmacro %}
