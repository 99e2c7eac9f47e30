{{ "coalesce(amount, 0) >= 0" if count_zeros else "amount > 0" }}
and {% include "extract/is_within_limit.sql" %}
