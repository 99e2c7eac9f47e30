amount - case when refunded_at >= :cutoff then 0 else coalesce(refunded_amount, 0) end
