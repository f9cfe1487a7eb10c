{# These nodes' ids, and those of everything upstream of them. #}
{% macro list_upstream_ids(node_ids) %}
    {% set queue = node_ids | list %}
    {% for node_id in queue if node_id in graph.nodes %}
        {% do queue.extend(graph.nodes[node_id].depends_on.get('nodes', []) | unique | reject('in', queue) | list) %}
    {% endfor %}
    {{ return(queue) }}
{% endmacro %}


{% macro list_upstream_sources(node_ids) %}
    {% set sources = [] %}
    {% for node_id in list_upstream_ids(node_ids) if node_id in graph.sources %}
        {% do sources.append(graph.sources[node_id]) %}
    {% endfor %}
    {{ return(sources) }}
{% endmacro %}
