{#- False for NaN and infinity too. -#}
{% include "extract/amount_magnitude.sql" %} <= :amount_limit
