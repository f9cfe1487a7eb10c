{#
    The days that int_sales__customer_days must recompute: those of the changed loads, and every
    other day of their orders. On a first or full build, the condition is true.
#}
{% macro is_stale_sales_day() -%}
    {% if is_incremental() -%}
        {%- set orders = ref('int_sales__load_orders') -%}
        {%- set is_changed = 'revision > ' ~ checkpoint(this) -%}
        {%- set stale_days -%}
            select sold_on from {{ orders }} where {{ is_changed }}
            union distinct
            select sold_on from {{ orders }}
            where order_id in (select order_id from {{ orders }} where {{ is_changed }} and order_id != '')
        {%- endset -%}
        sold_on in {{ date_list(stale_days, model.unique_id) }}
    {%- else %}true{% endif %}
{%- endmacro %}
