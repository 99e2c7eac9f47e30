-- Stores nothing if a newer extraction of the same date has been published since.
insert into geoab.reports (extraction_id, pipeline, market, as_of, cutoff, summary, html)
select extraction_id, pipeline, market, as_of, cutoff, :summary, :html
from geoab.runs
where extraction_id = :extraction_id
on conflict (extraction_id) do update set summary = excluded.summary, html = excluded.html
