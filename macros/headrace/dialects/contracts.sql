{#
    A contract's `string`, `int64`, `numeric`, `float64`, `bool`, `date` and `timestamp` mean the same
    on both targets. A model whose columns are not declared gets the YAML that declares them.
#}

{% macro portable_type(data_type) -%}
    {%- set name = data_type | lower -%}
    {%- if modules.re.fullmatch('u?(tiny|small|big|huge)?int(eger)?', name) -%}
        int64
    {%- elif modules.re.fullmatch('decimal[(][0-9, ]+[)]', name) -%}
        numeric
    {%- else -%}
        {{ 'string' if name.startswith('character varying') else declared_type(name) }}
    {%- endif -%}
{%- endmacro %}


{# dbt's own check takes two more queries, so it runs only for other type names. #}
{% macro get_assert_columns_equivalent(sql) %}
    {% set declared, selected, portable_names = model['columns'], {}, [] %}
    {% for column in get_column_schema_from_query(sql, config.get('sql_header', none)) %}
        {% do selected.update({column.name: column.data_type}) %}
    {% endfor %}
    {% for name, data_type in selected.items() if '.' not in name %}
        {% set declared_name = declared.get(name, {}).get('data_type') %}
        {% if not declared_name %}
            {% do raise_missing_columns(selected) %}
        {% elif declared_name | lower == portable_type(data_type) or declared_name | lower == data_type | lower %}
            {% do portable_names.append(name) %}
        {% elif declared_name | lower in ['string', 'int64', 'numeric', 'float64', 'bool', 'date'] %}
            {% do exceptions.raise_compiler_error(
                'The contract declares ' ~ name ~ ' as ' ~ declared_name | lower ~ ', but the SQL gives '
                ~ portable_type(data_type) ~ '. Change its data_type, or use cast_to(value, "' ~ declared_name | lower ~ '").'
            ) %}
        {% endif %}
    {% endfor %}
    {% if portable_names | length < [declared | length, selected | length] | max %}
        {% set originals = {} %}
        {% for name in portable_names %}
            {% do originals.update({name: declared[name].data_type}) %}
            {% do declared[name].update(data_type=selected[name]) %}
        {% endfor %}
        {% do dbt.get_assert_columns_equivalent(sql) %}
        {% for name in portable_names %}{% do declared[name].update(data_type=originals[name]) %}{% endfor %}
    {% endif %}
{% endmacro %}


{# headrace/build/failures.py finds the YAML by its fence. #}
{% macro raise_missing_columns(selected) %}
    {% set lines, declared = [], model['columns'] %}
    {% if not model.patch_path %}
        {% do lines.extend(['models:', '  - name: ' ~ model.name, '    description: "To do: say what one row is."']) %}
    {% endif %}
    {% do lines.append('    columns:') if not declared %}
    {% for name, data_type in selected.items() if '.' not in name and not declared.get(name, {}).get('data_type') %}
        {% set is_plain = modules.re.fullmatch('[a-zA-Z_]\\w*', name) %}
        {% do lines.append('      - name: ' ~ (name if is_plain and fromyaml(name) == name else tojson(name))) %}
        {% do lines.append('        quote: true') if not is_plain %}
        {% set type_name = portable_type(data_type) %}
        {% do lines.append('        data_type: ' ~ (type_name if fromyaml(type_name) == type_name else tojson(type_name))) %}
    {% endfor %}
    {% set directory = model.original_file_path.rpartition('/')[0] %}
    {% do exceptions.raise_compiler_error(
        'A mart needs a contract, with a data_type for each column. '
        ~ ('Complete its entry in ' ~ model.patch_path.partition('://')[2] if model.patch_path
           else 'Declare them in a new file, such as ' ~ directory ~ '/_' ~ model.name ~ '.yml')
        ~ '.\n```yaml\n' ~ lines | join('\n') ~ '\n```'
    ) %}
{% endmacro %}


{% macro duckdb__get_table_columns_and_constraints() %}
    {% for column in model['columns'].values() if column.data_type | lower in ['numeric', 'float64'] %}
        {% do column.update(data_type=stored_type(column.data_type)) %}
    {% endfor %}
    {{ return(table_columns_and_constraints()) }}
{% endmacro %}


{# The new rows of an incremental model have the SQL's types, such as HUGEINT for an int64. #}
{% macro duckdb__diff_column_data_types(source_columns, target_columns) %}
    {% set changes = [] %}
    {% for change in dbt.default__diff_column_data_types(source_columns, target_columns) %}
        {% set declared_name = model['columns'].get(change.column_name, {}).get('data_type') | lower %}
        {% set stored = target_columns | selectattr('name', '==', change.column_name) | first %}
        {% if not (config.get('contract').enforced and stored.data_type | lower == stored_type(declared_name)) %}
            {% do changes.append(change) %}
        {% endif %}
    {% endfor %}
    {{ return(changes) }}
{% endmacro %}
