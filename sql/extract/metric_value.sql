{% if metric.first_orders -%}
case when user_id <> '' then case when order_rank = 1 then 1 else 0 end end
{%- else -%}
metric_{{ index }}
{%- endif %}
