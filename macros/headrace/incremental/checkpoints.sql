{#
    A model that deletes and recomputes slices stores the ledger revision it has reached in a
    one-row table. The table is dropped before a build and written after it, so an interrupted
    build leaves no checkpoint and the next one recomputes everything.
#}

{# The checkpoint of a table that is not published yet is beside it, and is published with it. #}
{% macro checkpoint_table(relation) %}
    {% set is_unpublished = relation.schema == generate_schema_name('unpublished', none) %}
    {{ return(api.Relation.create(
        relation.database,
        relation.schema if is_unpublished else generate_schema_name('intermediate', none),
        '_checkpoint_' ~ relation.name
    )) }}
{% endmacro %}


{# The revision that `relation` has reached, as a subquery. #}
{% macro checkpoint(relation) -%}
    {%- set table = checkpoint_table(relation) -%}
    {%- if execute and load_relation(table) %}(select revision from {{ table }}){% else %}0{% endif -%}
{%- endmacro %}


{# Pre-hook. #}
{% macro delete_stale_rows(condition) %}
    drop table if exists {{ checkpoint_table(this) }};
    {% if is_incremental() %}delete from {{ this }} where {{ condition }};{% endif %}
{% endmacro %}


{# Post-hooks. A model is only as current as what it reads: the changes, or another such model. #}
{% macro save_checkpoint(changes) %}
    create or replace table {{ checkpoint_table(this) }} as
    select coalesce(max(revision), 0) as revision from {{ changes }}
    where {{ 'false' if may_read_stale_tables() else 'true' }}
{% endmacro %}


{% macro inherit_checkpoint(upstream) %}
    {{ save_checkpoint(checkpoint_table(upstream)) }}
{% endmacro %}


{# Plain dbt can leave out a table that this model reads. The next build must then recompute everything. #}
{% macro may_read_stale_tables() %}
    {% if not execute or is_headrace_run() %}{{ return(false) }}{% endif %}
    {% for node_id in list_upstream_ids([model.unique_id]) if node_id.startswith('model.') %}
        {% if node_id not in selected_resources and graph.nodes[node_id].config.materialized not in ['view', 'ephemeral'] %}
            {{ return(true) }}
        {% endif %}
    {% endfor %}
    {{ return(has_partial_input()) }}
{% endmacro %}
