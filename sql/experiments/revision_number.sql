-- The revision that has these figures already, or else the next number.
select
    coalesce(min(revision) filter (where digest = :digest), max(revision) + 1, 1) as revision,
    count(*) filter (where digest = :digest) = 0 as is_new
from geoab.experiment_revisions
where market = :market and experiment = :experiment
