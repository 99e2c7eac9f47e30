{#- The amount that a row refunds, as known at :cutoff. It is never negative or null. -#}
case
    when not ({% include "extract/is_uncancelled.sql" %}
        and {% include "extract/is_within_limit.sql" %}) then 0
    when amount < 0 then -amount
    when refunded_at >= :cutoff or refunded_amount is null then 0
    when abs(refunded_amount) <= :amount_limit then abs(refunded_amount)
    else 0
end
