{# `headrace run` calls this on BigQuery, where a table is built with no grants and then copied. #}
{% macro apply_published_grants(node_ids) %}
    {% for node_id in node_ids %}
        {% set node = graph.nodes[node_id] %}
        {% set table = api.Relation.create(node.database, node.schema, node.alias, type='table') %}
        {% do apply_grants(table, node.config.grants, should_revoke=true) %}
    {% endfor %}
{% endmacro %}
