{#
    The ids of the loads that int_covid__reported_places must add to its rows. None if it must start
    again: on a full build, and once a load has become inactive.
#}
{% macro list_new_report_loads() %}
    {% set query %}
        select load_id, is_standing from {{ ref('stg_ledger__loads') }}
        where source = 'covid.epidemiology' and status not in ('refused', 'skipped')
            and revision > {{ checkpoint(this) }}
    {% endset %}
    {% if not is_incremental() %}{{ return(none) }}{% endif %}
    {% set loads = fetch_rows(query, model.unique_id) %}
    {{ return(none if loads | rejectattr(1) | list else loads | map(attribute=0) | list) }}
{% endmacro %}
