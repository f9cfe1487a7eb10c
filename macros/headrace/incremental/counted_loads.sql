{#
    A model of running totals keeps the ids of the loads that it has counted as its checkpoint.
    `changes` is a model that has each `load_id` with its `is_standing`.
#}

{% macro has_counted_loads() %}
    {{ return(is_incremental() and load_relation(checkpoint_table(this)) is not none) }}
{% endmacro %}


{# Two conditions on `load_id`: for all the loads to apply, and for those of them to subtract. #}
{% macro uncounted_load_conditions(changes) %}
    {% if has_counted_loads() %}
        {% set differences = run_query(
            'select load_id, expected.load_id is null from (' ~ load_ids(changes) ~ ') as expected'
            ~ ' full join ' ~ checkpoint_table(this) ~ ' as counted using (load_id)'
            ~ ' where expected.load_id is null or counted.load_id is null'
        ) %}
        {{ return([
            'load_id in ' ~ id_literals(differences | map(attribute=0)),
            'load_id in ' ~ id_literals(differences | selectattr(1) | map(attribute=0)),
        ]) }}
    {% endif %}
    {# Unlike the subquery, the literals apply before any expression that could fail on such rows. #}
    {% set inactive_ids = first_column(load_ids(changes, false)) if load_relation(changes) else [] %}
    {{ return([
        'load_id in (' ~ load_ids(changes) ~ ') and load_id not in ' ~ id_literals(inactive_ids),
        'false',
    ]) }}
{% endmacro %}


{% macro load_ids(changes, is_active=true) -%}
    select distinct load_id from {{ changes }} where {{ 'not' if not is_active }} is_standing
{%- endmacro %}


{# Pre-hook. Totals with no checkpoint are of unknown loads, so they restart from nothing. #}
{% macro delete_uncheckpointed_totals() %}
    {{ delete_stale_rows('false' if has_counted_loads() else 'true') }}
{% endmacro %}


{# Post-hook. #}
{% macro save_counted_loads(changes) %}
    create or replace table {{ checkpoint_table(this) }} as {{ load_ids(changes) }}
{% endmacro %}
