-- Every mart adds up to the active loads' totals, and to the value of their orders.
{% set marts_with_orders = ['sales_by_customer', 'sales_daily', 'sales_monthly'] %}
{% set customer_days = ref('int_sales__customer_days') %}

with

expected as (
    select
        sum(total_items) as total_items,
        sum(total_cost) as total_cost,
        sum(gross_sales) as gross_sales
    from {{ ref('int_sales__load_days') }}
    where load_id in (
        select loads.load_id from {{ ref('stg_ledger__loads') }} as loads
        where loads.is_standing
    )
),

-- Only a test of all history reads every order.
expected_orders as (
    {% if tested_revision('sales') %}
        select coalesce(sum(order_value), 0) as order_value from {{ customer_days }}
    {% else %}
        select coalesce(sum(gross_sales), 0) as order_value
        from {{ ref('int_sales__load_orders') }}
        where is_standing and order_id != ''
    {% endif %}
),

marts as (
    {% for mart in ['sales_by_customer_product', 'sales_by_product'] + marts_with_orders %}
        select
            '{{ mart }}' as mart,
            sum(total_items) as total_items,
            sum({{ 'net_revenue' if mart == 'sales_monthly' else 'total_cost' }}) as total_cost,
            sum(gross_sales) as gross_sales,
            sum(returns) as returns,
            sum(net_revenue) as net_revenue,
            {{ 'coalesce(sum(order_value), 0)' if mart in marts_with_orders else 'null' }}
                as order_value
        from {{ ref(mart) }}
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
)

select marts.*
from marts
cross join expected
cross join expected_orders
where
    marts.total_items is distinct from expected.total_items
    or marts.total_cost is distinct from expected.total_cost
    or marts.gross_sales is distinct from expected.gross_sales
    or marts.net_revenue is distinct from expected.total_cost
    or marts.gross_sales - marts.returns is distinct from expected.total_cost
    or marts.order_value != expected_orders.order_value
