-- Deletes expired runs, staging and visits. Ages are relative to this run's watermark, so a
-- backfill deletes nothing that a newer run would keep.
create temporary table outdated on commit drop as
select as_of
from (
    select
        as_of,
        seen_until,
        as_of = max(as_of) over (partition by cast(as_of at time zone :timezone as date)) as is_last_of_day,
        as_of = max(as_of) filter (where as_of < :cutoff) over () as is_previous
    from geoab.site_checkpoints
    where market = :market and {% include "site/is_not_withdrawn.sql" %}
) as runs
where as_of <> :cutoff and is_previous is not true and (
    as_of < :seen_until - make_interval(days => :retention_days)
    or (as_of < :seen_until - interval '1 day' and not is_last_of_day)
    -- A run with a future as_of would otherwise stay current until that date.
    or (as_of > :cutoff and seen_until < :seen_until and :seen_until = :cutoff)
);

{% for table in ("policy", "clusters", "values", "days", "exclusions", "results", "checkpoints") %}
delete from geoab.site_{{ table }}
where market = :market and as_of in (select as_of from outdated);
{% endfor %}

-- This cascades to ledger rows, reports and validation results.
delete from geoab.extractions
where pipeline = 'site' and market = :market and extraction_id <> :extraction_id and (
    cutoff in (select as_of from outdated)
    or (
        started_at < now() - interval '1 day'
        and extraction_id not in (select extraction_id from geoab.runs)
    )
);

delete from geoab.staging
using geoab.runs
where staging.extraction_id = runs.extraction_id and pipeline = 'site' and market = :market
    and runs.extraction_id <> :extraction_id and published_at < now() - interval '1 hour';

-- Uses the previous run's counted_until, so that a rerun of this run still has its visits.
delete from geoab.site_visits
where market = :market and visited_at < (
    select max(counted_until) - make_interval(days => :retention_days)
    from geoab.site_checkpoints
    where market = :market and source = 'live' and as_of < :cutoff
        and {% include "site/is_not_withdrawn.sql" %}
)
