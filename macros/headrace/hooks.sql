{# The start hook. `dbt compile` and `dbt docs generate` render hooks without running them. #}
{% macro start_invocation() %}
    {% if execute %}
        {% do check_project_name() %}
        {% set ledger = ledger_table('loads') %}
        {% set raw = api.Relation.create(ledger.database, ledger.schema) %}
        {% if not adapter.check_schema_exists(raw.database, raw.schema) %}
            {% do adapter.create_schema(raw) %}
        {% endif %}
        {% set stored = {} %}
        {% for table, column, type in run_query(raw_columns_query(raw.database, raw.schema)) %}
            {% do stored.setdefault(table, {}).update({column: type}) %}
        {% endfor %}

        {{ raw_tables_ddl(stored) }}
        {% if is_running_nodes() %}
            {% do plan_relations('relations' in stored and 'rows_deleted' in stored.get('loads', {})) %}
            {% if not is_headrace_run() %}
                {% do mark_unbuilt_tests() if not has_partial_input() %}
                {{ record_started_relations() }}
            {% endif %}
        {% endif %}
    {% endif %}
{% endmacro %}


{# dbt would only warn, and then build with no layers and no contracts. #}
{% macro check_project_name() %}
    {% for section in ['models', 'seeds'] if 'headrace' in adapter.config[section] and 'headrace' not in adapter.config.dependencies %}
        {% do exceptions.raise_compiler_error(
            'The project is named ' ~ project_name ~ ', so in dbt_project.yml, change the key `headrace:` under `'
            ~ section ~ ':` to `' ~ project_name ~ ':`.'
        ) %}
    {% endfor %}
{% endmacro %}


{# The end hook. #}
{% macro end_invocation() %}
    {% if is_running_nodes() and not is_headrace_run() %}
        {% do log_empty_warehouse_hint() %}
        {{ record_finished_relations(results) }}
    {% endif %}
{% endmacro %}


{% macro is_running_nodes() %}
    {{ return(execute and flags.WHICH in ['build', 'run', 'seed', 'snapshot', 'test']) }}
{% endmacro %}


{% macro log_empty_warehouse_hint() %}
    {% set query = 'select 1 from ' ~ ledger_table('loads') ~ " where status = 'loaded' limit 1" %}
    {% if flags.WHICH in ['build', 'run'] and not first_column(query) %}
        {% do log(
            'Nothing is loaded yet, so every mart is empty. Use `headrace load SOURCE FILE`, or '
            ~ '`headrace run --samples` if the project has samples.', info=true
        ) %}
    {% endif %}
{% endmacro %}
