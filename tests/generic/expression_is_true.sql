{# The condition is true for every row. NULL is not true. #}
{% test expression_is_true(model, condition) %}

select *
from {{ model }}
where ({{ condition }}) is not true

{% endtest %}
