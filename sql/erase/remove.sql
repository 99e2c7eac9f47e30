{% if keep_rows %}update {{ table }} set user_id = null{% else %}delete from {{ table }}{% endif %}
where (
    user_id = any(:ids)
    {%- for column in id_columns[1:] %} or (user_id is null and {{ column }} = any(:ids)){% endfor %}
) and (:everywhere or market = :market)
