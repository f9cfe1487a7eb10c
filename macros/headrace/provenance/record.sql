{# How plain dbt writes raw.relations. `headrace run` writes its rows when it publishes. #}

{# If the invocation is killed, a relation that it may have changed is untested, and its code unknown. #}
{% macro record_started_relations() %}
    {% set rows = [] %}
    {% for node_id, row in graph.provenance.selected.items() %}
        {% do rows.append(describe_unfinished_relation(node_id, row)) %}
    {% endfor %}
    {{ save_relations(rows) }}
{% endmacro %}


{% macro describe_unfinished_relation(node_id, planned) %}
    {% set stored = graph.provenance.stored.get(node_id, {}) %}
    {% set row = {'node_id': node_id, 'is_sample': stored.get('is_sample') or planned.is_sample, 'is_tested': false} %}
    {% for column in ['code', 'logic', 'inactive_loads'] if not has_partial_input() %}
        {% do row.update({column: planned[column] if planned[column] == stored.get(column) else none}) %}
    {% endfor %}
    {{ return(row) }}
{% endmacro %}


{% macro record_finished_relations(results) %}
    {% set plan, statuses = graph.provenance, {} %}
    {% for result in results %}{% do statuses.update({result.node.unique_id: result.status | string}) %}{% endfor %}

    {% set rows = {} %}
    {% for node_id, planned in plan.selected.items() %}
        {% if statuses.get(node_id) == 'skipped' and node_id in plan.stored %}
            {% do rows.update({node_id: plan.stored[node_id]}) %}
        {% elif statuses.get(node_id) == 'success' and not has_partial_input() %}
            {% do rows.update({node_id: dict(planned, is_tested=false)}) %}
        {% endif %}
    {% endfor %}

    {% if flags.WHICH in ['build', 'test'] and not statuses.values() | select('in', ['error', 'fail', 'skipped']) | list %}
        {% set incompletely_tested_ids = [] %}
        {% for node_id in graph.nodes if node_id.startswith('test.') and (node_id not in statuses or is_unbuilt(node_id)) %}
            {% set test = graph.nodes[node_id] %}
            {% do incompletely_tested_ids.extend(test.depends_on.nodes) %}
        {% endfor %}
        {% for node_id, row in (plan.stored if flags.WHICH == 'test' else rows).items() | list %}
            {% if row.logic and not row.is_tested and node_id not in incompletely_tested_ids %}
                {% do rows.update({node_id: dict(row, is_tested=true)}) %}
            {% endif %}
        {% endfor %}
    {% endif %}
    {{ save_relations(rows.values() | list) }}
{% endmacro %}


{% macro save_relations(rows) %}
    {% set columns = ['node_id', 'code', 'logic', 'inactive_loads'] %}
    {% if rows %}
        merge into {{ ledger_table('relations') }} as stored
        using (
            {%- for row in rows %}
                select
                {%- for column in columns %}
                    cast({{ dbt.string_literal(dbt.escape_single_quotes(row[column])) if row.get(column) else 'null' }} as string) as {{ column }},
                {%- endfor %}
                    {{ row.is_sample | lower }} as is_sample,
                    {{ row.is_tested | lower }} as is_tested
                {{ 'union all' if not loop.last }}
            {%- endfor %}
        ) as saved on stored.node_id = saved.node_id
        when matched then update set
            code = saved.code, logic = saved.logic, inactive_loads = saved.inactive_loads,
            is_sample = saved.is_sample, is_tested = saved.is_tested
        when not matched then insert ({{ columns | join(', ') }}, is_sample, is_tested)
            values (saved.{{ columns | join(', saved.') }}, saved.is_sample, saved.is_tested);
    {% endif %}
{% endmacro %}
