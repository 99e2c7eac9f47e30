-- The time before which all events are committed, capped at the run's cutoff.
{% include "site/acquire_lock.sql" %}

select least(:cutoff, clock_timestamp())
