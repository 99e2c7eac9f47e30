-- The partition's report, which a newer extraction of the same date may have written.
select summary, html, warnings
from geoab.reports
join geoab.runs using (extraction_id, pipeline, market, cutoff)
where pipeline = :pipeline and market = :market and cutoff = :cutoff
