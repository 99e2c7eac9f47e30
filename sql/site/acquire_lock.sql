-- Events are timestamped under this lock, which is held until they commit. Its holder therefore
-- sees every earlier event, and no event with an earlier timestamp can be added.
select pg_advisory_xact_lock(hashtextextended('geoab/site_visits/' || :market, 0));
