-- Optimistic locking: inserts no row unless the replaced version is the latest.
insert into geoab.site_layouts (market, version, saved_at, saved_by, layout)
select :market, :replaces + 1, coalesce(:saved_at, now()), :saved_by, :layout
where :replaces = (select coalesce(max(version), 0) from geoab.site_layouts where market = :market)
on conflict do nothing
