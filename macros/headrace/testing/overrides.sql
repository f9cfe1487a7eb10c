{#
    `headrace run` does not build a pipeline that has never had data, so under plain dbt its tests
    would fail on missing tables. The start hook marks them, and they then run no query of their own.
    The marks are in `selected_resources`, since that is all that a unit test shares with the hook.
#}
{% macro mark_unbuilt_tests() %}
    {% set test_ids, loaded_pipelines = [], [] %}
    {% for name in graph.provenance.sources %}{% do loaded_pipelines.append(name.split('.')[0]) %}{% endfor %}
    {% for test_id in selected_resources | list if test_id.split('.')[0] in ['test', 'unit_test'] %}
        {% set tested_id = graph.unit_tests[test_id].depends_on.nodes[0] if test_id in graph.unit_tests else test_id %}
        {% for parent_id in graph.nodes[tested_id].depends_on.nodes if parent_id in graph.nodes and parent_id not in selected_resources %}
            {% set parent = graph.nodes[parent_id] %}
            {% if parent.relation_name and not adapter.get_relation(parent.database, parent.schema, parent.alias) %}
                {% set sources = list_upstream_sources([parent_id]) | rejectattr('source_name', '==', 'ledger') | list %}
                {% if not sources | rejectattr('config.meta.mode') | list
                    and not sources | map(attribute='source_name') | select('in', loaded_pipelines) | list %}
                    {% do selected_resources.extend(['unbuilt:' ~ test_id, 'unbuilt:' ~ parent.name]) %}
                    {% do test_ids.append(test_id) %}
                {% endif %}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {% if test_ids %}
        {% do log(
            test_ids | unique | list | length ~ ' tests have nothing to check, since their models have no data and'
            ~ ' are not built. `dbt build` builds them.', info=true
        ) %}
    {% endif %}
{% endmacro %}


{% macro is_unbuilt(name) %}{{ return('unbuilt:' ~ name in selected_resources) }}{% endmacro %}


{% macro get_fixture_sql(rows, column_name_to_data_types) %}
    {{ return('select 1' if is_unbuilt(model.name) else dbt.get_fixture_sql(rows, column_name_to_data_types)) }}
{% endmacro %}


{% materialization unit, default %}
    {% if not is_unbuilt(model.unique_id) %}{{ return(dbt.materialization_unit_default()) }}{% endif %}
    {% call statement('main', fetch_result=true) %}
        select 1 as result, 'actual' as actual_or_expected union all select 1, 'expected'
    {% endcall %}
    {{ return({'relations': []}) }}
{% endmaterialization %}


{#
    Rows of other tables may still refer to an erased row, so once a source has had an erasure, a
    test of references to it warns instead of failing.
#}
{% macro get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) -%}
    {%- if is_unbuilt(model.unique_id) -%}
        {{ return('select 0 as failures, false as should_warn, false as should_error') }}
    {%- elif model.get('test_metadata', {}).get('name') in ['relationships', 'composite_relationships'] -%}
        {%- set parent_ids = model.depends_on.nodes | reject('==', model.get('attached_node')) | list -%}
        {%- set names = [] -%}
        {%- for source in list_upstream_sources(parent_ids or model.depends_on.nodes) -%}
            {%- do names.append(source.source_name ~ '.' ~ source.name) -%}
        {%- endfor -%}
        {%- set error_if = error_if ~ ' and (select count(*) from ' ~ ledger_table('erasures')
            ~ " where source in ('" ~ names | join("', '") ~ "')) = 0" -%}
    {%- endif -%}
    {{ dbt.get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) }}
{%- endmacro %}
