{#
    Plain `dbt test` checks all history. `headrace run` puts in HEADRACE_BUILD the ledger revision
    at which each pipeline last passed, and tests of large tables then check only what changed since.
#}

{% macro is_headrace_run() %}
    {{ return(execute and env_var('HEADRACE_BUILD', '') != '') }}
{% endmacro %}


{% macro tested_revision(pipeline) %}
    {% set build = fromjson(env_var('HEADRACE_BUILD')) if is_headrace_run() else none %}
    {% set is_scoped = build and model.unique_id not in build.unscoped_test_ids %}
    {{ return(build.tested_revisions.get(pipeline, 0) if is_scoped else 0) }}
{% endmacro %}


{# Looked up in the graph: a ref() here would have to be a parent of every scoped test. #}
{% macro changed_since_tested(column, node_id, pipeline) -%}
    select distinct {{ column }}
    from {{ (graph.nodes.get(node_id) or graph.sources[node_id]).relation_name }}
    where revision > {{ tested_revision(pipeline) }}
{%- endmacro %}


{% macro is_untested_load(pipeline, column='load_id') -%}
    {% if tested_revision(pipeline) -%}
        {{ column }} in {{ id_list(
            changed_since_tested('load_id', 'source.' ~ project_name ~ '.ledger.loads', pipeline)
            ~ " and source like '" ~ pipeline ~ ".%'",
            cache_key=pipeline
        ) }}
    {%- else %}true{% endif %}
{%- endmacro %}


{# These three are for a pipeline whose int_<pipeline>__load_days model has an `event_date`. #}
{% macro untested_days(pipeline) -%}
    {{ changed_since_tested('event_date', get_load_days_id(pipeline), pipeline) }}
{%- endmacro %}


{# A test that is not downstream of that model may run before it, and so checks all history. #}
{% macro is_untested_day(pipeline, column='event_date', days_before=0, days_after=0) -%}
    {% if tested_revision(pipeline) and get_load_days_id(pipeline) in list_upstream_ids([model.unique_id]) -%}
        {{ is_in_days(column, first_column(untested_days(pipeline), pipeline), days_before, days_after) }}
    {%- else %}true{% endif %}
{%- endmacro %}


{% macro first_untested_day(pipeline) -%}
    {% if tested_revision(pipeline) -%}
        {{ first_column(untested_days(pipeline)) | min | default('9999-12-31') }}
    {%- else %}0001-01-01{% endif %}
{%- endmacro %}


{#
    Lets a test's `where` be `is_untested_load(PIPELINE)` or `is_untested_day(PIPELINE, COLUMN)`,
    since YAML cannot call macros. Any other `where` works as usual.
#}
{% macro get_where_subquery(relation) -%}
    {%- set where = config.get('where') or '' -%}
    {%- set call = modules.re.fullmatch('(is_untested_load|is_untested_day)[(](.+)[)]', where) -%}
    {%- if call -%}
        {%- set scope = is_untested_load if call.group(1).endswith('load') else is_untested_day -%}
        {%- set where = scope(*call.group(2).split(', ')) -%}
    {%- endif -%}
    {{ return('(select * from ' ~ relation ~ ' where ' ~ where ~ ') as scoped' if where else relation) }}
{%- endmacro %}
