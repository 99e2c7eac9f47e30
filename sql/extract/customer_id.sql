{#- The user_id, or null if it is blank, a guest id or a placeholder id. -#}
case
    when trim(user_id) <> ''
    {%- for index in range(excluded_id_count) %} and user_id <> :excluded_id_{{ index }}{% endfor %}
    then user_id
end
