{# `offset 0` blocks predicate pushdown, so stale statistics cannot cause a scan by time. #}
{% macro select_user_visits(row) -%}
select ctid as row_ctid, * from geoab.site_visits where user_id = {{ row }}.user_id offset 0
{%- endmacro %}
