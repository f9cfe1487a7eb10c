{#
    The one definition of the raw tables. dbt runs it before each build, and the loaders render
    it with plain Jinja, so it may use only adapter.dispatch, adapter.quote and exceptions.
#}

{% macro declared_type(data_type) -%}
    {%- set name = data_type | lower -%}
    {{ {
        'text': 'string', 'varchar': 'string',
        'int': 'int64', 'integer': 'int64', 'bigint': 'int64',
        'decimal': 'numeric', 'double': 'float64', 'boolean': 'bool',
    }.get(name, name) }}
{%- endmacro %}


{% macro stored_type(data_type) -%}
    {{ adapter.dispatch('stored_type')(declared_type(data_type)) }}
{%- endmacro %}

{% macro duckdb__stored_type(name) -%}
    {{ {
        'string': 'varchar', 'int64': 'bigint', 'numeric': 'decimal(38,9)',
        'float64': 'double', 'bool': 'boolean', 'bytes': 'blob',
    }.get(name, name) }}
{%- endmacro %}

{% macro bigquery__stored_type(name) %}{{ name }}{% endmacro %}


{% macro raw_columns_query(database, schema) -%}
    select table_name, column_name, lower(data_type) as data_type
    from {{ adapter.dispatch('column_catalog')(database, schema) }}
{%- endmacro %}

{% macro duckdb__column_catalog(database, schema) -%}
    duckdb_columns() where schema_name = '{{ schema }}' and database_name = current_database()
{%- endmacro %}

{% macro bigquery__column_catalog(database, schema) -%}
    `{{ database }}`.`{{ schema }}`.INFORMATION_SCHEMA.COLUMNS
{%- endmacro %}


{% macro duckdb__layout_by_load() %}{% endmacro %}

{% macro bigquery__layout_by_load() -%}
    partition by range_bucket(_load_id, generate_array(0, 990000, 100)) cluster by _load_id
{%- endmacro %}


{#
    The statements that create a table or add its new columns: none, if it is as declared.
    `declared` and `stored` map column names to types. The ledger's tables have no mode, and
    migrations change them.
#}
{% macro raw_table_ddl(relation, declared, meta, stored) -%}
    {%- set columns = dict(declared) -%}
    {%- if meta.get('mode') -%}
        {%- do columns.update(_load_id='int64', _row_number='int64') -%}
    {%- endif -%}
    {%- if meta.get('mode') == 'sync' -%}
        {%- do columns.update(_key_hash='int64', _row_hash='int64', _is_deleted='bool') -%}
    {%- endif -%}
    {%- if meta.get('messages') -%}
        {%- do columns.update(_message_id='string', _published_at='timestamp', _payload='string') -%}
    {%- endif -%}

    {%- if not stored and meta.get('first_row') -%}
        create table if not exists {{ relation }} as select
        {%- for name, value in meta['first_row'].items() %}
            cast({{ value }} as int64) as {{ name }}{{ ',' if not loop.last }}
        {%- endfor %};
    {%- elif not stored -%}
        create table if not exists {{ relation }} (
        {%- for name, type in columns.items() %}
            {{ adapter.quote(name) }} {{ stored_type(type) }}{{ ',' if not loop.last }}
        {%- endfor %}
        ) {{ adapter.dispatch('layout_by_load')() if '_load_id' in columns }};
    {%- elif meta.get('mode') -%}
        {{- add_missing_columns(relation, columns, stored) -}}
    {%- endif -%}
{%- endmacro %}


{% macro add_missing_columns(relation, columns, stored) -%}
    {%- for name, type in columns.items() if name not in stored -%}
        alter table {{ relation }}
        add column if not exists {{ adapter.quote(name) }} {{ stored_type(type) }};
    {%- endfor -%}
{%- endmacro %}


{# Not empty if `alter_raw_table` must run in place of `raw_table_ddl`. #}
{% macro needs_alteration(declared, meta, stored) -%}
    {%- for name, type in (stored or {}).items() if meta.get('mode') -%}
        {%- if name.startswith('_') -%}
            {{- name if name.startswith('_previous_') or (name == '_is_deleted' and meta['mode'] != 'sync') -}}
        {%- elif name in declared -%}
            {{- name if stored_type(declared[name]) != type -}}
        {%- else -%}
            {{- name if name not in meta.get('retired_columns', []) -}}
        {%- endif -%}
    {%- endfor -%}
{%- endmacro %}


{#
    A raw table's current rows. `is_active` selects its loads from `loads`, which has `is_full_sync`.
    `key` is empty, or the expressions on `raw_rows` by which a later load overrides an earlier one.
#}
{% macro select_current_rows(relation, loads, is_active, key, is_synced) -%}
    {%- set load_ids -%}
        select load_id from {{ loads }} where {{ is_active }}
        {#- No row of a load before a full sync is current. #}
        {{- ' qualify load_id >= max(case when is_full_sync then load_id else 0 end) over ()' if is_synced }}
    {%- endset -%}
    select raw_rows.* from {{ relation }} as raw_rows
    {%- if key %}
    left join (
        select
            {%- for value in key %} {{ value }} as _key_{{ loop.index }},{% endfor %}
            max(raw_rows._load_id) as _latest_load_id
        from {{ relation }} as raw_rows
        {#- The first load overrides nothing, so its keys need not be grouped. #}
        where raw_rows._load_id in (
            select load_id from ({{ load_ids }}) as loads where true qualify load_id > min(load_id) over ()
        )
        group by {% for _ in key %}_key_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor %}
    ) as latest
        on raw_rows._load_id < latest._latest_load_id
        {%- for value in key %} and {{ value }} = latest._key_{{ loop.index }}{% endfor %}
    {%- endif %}
    where raw_rows._load_id in ({{ load_ids }})
    {%- if key %} and latest._latest_load_id is null{% endif %}
    {%- if is_synced %} and raw_rows._is_deleted is not true{% endif %}
{%- endmacro %}
