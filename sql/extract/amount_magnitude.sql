{#- The magnitude of a row's amount, or of its refunded_amount if that is larger and counts. -#}
case
{%- if subtract_refunds %}
    when abs(refunded_amount) > abs(coalesce(amount, 0))
        and (refunded_at is null or refunded_at < :run_cutoff) then abs(refunded_amount)
{%- endif %}
    when amount is null then 0
    else abs(amount)
end
