{#
    True for the loads that this model lacks or holds with an old status. The model keeps
    `load_id` and `revision`. A load that changes during the build waits for the next one.
#}
{% macro is_changed_load(source_name) -%}
    {%- set changed -%}
        select loads.load_id, loads.revision
        from {{ ref('stg_ledger__loads') }} as loads
        left join {{ this }} as known
            on loads.load_id = known.load_id and loads.revision = known.revision
        where loads.source = '{{ source_name }}' and (loads.rows_landed > 0 or loads.is_full_sync)
            and not loads.is_pruned and known.load_id is null
    {%- endset -%}
    {%- if is_incremental() -%}
        {%- set ids, revisions = run_query(changed).columns -%}
        load_id in {{ id_literals(ids) }}
        and revision <= {{ revisions | map('int') | max | default(0) }}
    {%- else -%}
        true
    {%- endif -%}
{%- endmacro %}


{# The current rows of a source, in any write mode. Every staging model starts here. #}
{% macro standing_rows(source_name, table_name) -%}
    {%- set relation = source(source_name, table_name) -%}
    {%- set is_active = "is_standing and source = '" ~ source_name ~ '.' ~ table_name ~ "'" -%}
    {%- set node = find_source(source_name, table_name) -%}
    {{ select_current_rows(
        relation, ref('stg_ledger__loads'), is_active, merge_key(node, 'raw_rows'), is_synced(node)
    ) }}
{%- endmacro %}


{# The pre-hook of an incremental model that has a `load_id`. #}
{% macro delete_inactive_loads() -%}
    {%- if is_incremental() -%}
        delete from {{ this }} where load_id in {{ id_list(
            'select load_id from ' ~ ledger_table('loads')
            ~ " where status != 'loaded' and load_id in (select load_id from " ~ this ~ ')'
        ) }}
    {%- endif -%}
{%- endmacro %}
