-- As in prune.sql, a visit's retention period starts when its waiting period ends.
delete from geoab.site_visits
where market = :market
    and visited_at < now() - make_interval(days => :retention_days, mins => :wait_minutes)
