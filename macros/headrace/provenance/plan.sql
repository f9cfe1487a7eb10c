{#
    Before an invocation, works out each selected relation's next row of raw.relations, and so which
    incremental models a full refresh would change. `graph.provenance` holds the result.
#}

{% macro plan_relations(has_records) %}
    {% set plan = {'stored': {}, 'sources': {}, 'rows': {}, 'selected': {}, 'refreshed': [], 'query_results': {}} %}
    {% do graph.update(provenance=plan) %}
    {% if has_records %}{% do fetch_records(plan) %}{% endif %}

    {% set definitions = index_definitions() %}
    {% set edited_names = [] %}
    {% for node_id in selected_resources | sort if node_id.split('.')[0] in ['model', 'seed', 'snapshot'] %}
        {% set node = graph.nodes[node_id] %}
        {% do resolve_rows(node_id, plan, definitions) %}
        {% set row, stored = plan.rows[node_id], plan.stored.get(node_id, {}) %}
        {% if node.relation_name %}{% do plan.selected.update({node_id: row}) %}{% endif %}
        {% set is_edited = stored.get('logic') != row.logic %}
        {% if node.config.materialized != 'incremental' %}
            {# dbt needs a full refresh to change a seed's columns, or a table to a view. #}
            {% if is_edited and is_headrace_run() %}{% do plan.refreshed.append(node_id) %}{% endif %}
        {% elif node.config.full_refresh is none and not flags.FULL_REFRESH and not has_partial_input() %}
            {% set is_stale = stored.get('inactive_loads') != row.inactive_loads
                and not node.config.meta.get('follows_ledger') %}
            {% set existing = adapter.get_relation(node.database, node.schema, node.alias) %}
            {% if existing and is_edited and stored.get('logic') and not is_headrace_run() %}
                {% do edited_names.append(node.name) %}
            {% elif is_edited or is_stale %}
                {% do plan.refreshed.append(node_id) %}
            {% endif %}
        {% endif %}
    {% endfor %}
    {% if edited_names %}
        {% do exceptions.raise_compiler_error(
            'The logic of ' ~ edited_names | join(', ') ~ ', or of something upstream, has changed since'
            ~ ' the stored rows were built. Repeat the command with --full-refresh, or use `headrace run`.'
        ) %}
    {% endif %}
    {% do drop_refreshed_microbatch_tables(plan) %}
{% endmacro %}


{% macro fetch_records(plan) %}
    {% set query %}
        select node_id, code, logic, inactive_loads, is_sample, is_tested
        from {{ ledger_table('relations') }}
        union all
        select
            source, null, null,
            {#- A sync's deletes take rows away as an undo does. #}
            cast(max(if(status in ('superseded', 'undone', 'retracted') or rows_deleted > 0, revision, null)) as string),
            countif(status = 'loaded' and is_sample) > 0, null
        from {{ ledger_table('loads') }} where status not in ('refused', 'skipped') group by source
    {% endset %}
    {% for row in run_query(query) %}
        {% do (plan.sources if row.is_tested is none else plan.stored).update({row.node_id: row.dict()}) %}
    {% endfor %}
{% endmacro %}


{# Parents come first. This keeps its own stack, since a long chain would pass Jinja's recursion limit. #}
{% macro resolve_rows(node_id, plan, definitions) %}
    {% set stack = [node_id] %}
    {% for _ in range(100000) %}
        {% if not stack %}{% break %}{% endif %}
        {% set current_id = stack.pop() %}
        {% if current_id not in plan.rows %}
            {% set node = graph.nodes.get(current_id) %}
            {% set is_built = node and (current_id in selected_resources or not node.relation_name) %}
            {% set reads_parents = is_built or (node and node.config.materialized == 'view') %}
            {% set parent_ids = node.depends_on.get('nodes', []) | unique | sort if reads_parents else [] %}
            {% set unresolved_ids = parent_ids | reject('in', plan.rows) | list %}
            {% if unresolved_ids %}
                {% do stack.extend([current_id] + unresolved_ids) %}
            {% else %}
                {% set row = get_stored_row(current_id, plan) %}
                {% if reads_parents %}
                    {% set code = compute_code_digest(node, definitions) if is_built else row.code %}
                    {% set row = derive_row(current_id, code, parent_ids, plan) %}
                {% endif %}
                {% do plan.rows.update({current_id: row}) %}
            {% endif %}
        {% endif %}
    {% endfor %}
{% endmacro %}


{# A table that is not rebuilt stays as it was built. #}
{% macro get_stored_row(node_id, plan) %}
    {% set source = graph.sources.get(node_id) %}
    {% set unknown = {'code': none, 'logic': none, 'inactive_loads': none, 'is_sample': false} %}
    {% if source %}
        {% set loads = plan.sources.get(source.source_name ~ '.' ~ source.name, unknown) %}
        {{ return(dict(loads, logic=compute_source_digest(source))) }}
    {% endif %}
    {{ return(plan.stored.get(node_id, unknown)) }}
{% endmacro %}


{# What is rebuilt, and any view, shows its parents as they now are. #}
{% macro derive_row(node_id, code, parent_ids, plan) %}
    {% set parents = [] %}
    {% for parent_id in parent_ids %}{% do parents.append(plan.rows[parent_id]) %}{% endfor %}
    {{ return({
        'node_id': node_id,
        'code': code,
        'logic': compute_digest(code, parents | map(attribute='logic') | list),
        'inactive_loads': compute_digest(parents | map(attribute='inactive_loads') | list),
        'is_sample': parents | selectattr('is_sample') | list != [],
    }) }}
{% endmacro %}


{# With these flags, models do not read the rows of this target's parents. #}
{% macro has_partial_input() %}
    {{ return(flags.EMPTY or invocation_args_dict.get('sample') or invocation_args_dict.get('defer')) }}
{% endmacro %}


{# Overrides dbt's macro, which is_incremental() and the materializations call. #}
{% macro should_full_refresh() %}
    {% set is_planned = execute and model.unique_id in graph.get('provenance', {}).get('refreshed', []) %}
    {{ return(config.get('full_refresh') is none and is_planned or dbt.should_full_refresh()) }}
{% endmacro %}


{# dbt decides in Python whether to restart such a model, and does so only if its table is missing. #}
{% macro drop_refreshed_microbatch_tables(plan) %}
    {% for node_id in plan.refreshed | list %}
        {% set node = graph.nodes[node_id] %}
        {% if node.config.get('incremental_strategy') == 'microbatch' %}
            {% do drop_relation_if_exists(adapter.get_relation(node.database, node.schema, node.alias)) %}
            {% do plan.refreshed.remove(node_id) %}
        {% endif %}
    {% endfor %}
{% endmacro %}
