(cancelled_at is null or cancelled_at >= :cutoff)
