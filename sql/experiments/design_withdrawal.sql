-- The withdrawal of a run that produced the design, unless an active run or any later run or plan
-- produced it too.
with origins as (
    select extraction_id, as_of, author, reason
    from geoab.geo_design_origins as origins
    left join geoab.withdrawals using (extraction_id)
    where origins.market = :market and design_id = :design_id
)
select as_of, author, reason
from origins
where as_of is not null
    and extraction_id = (select max(extraction_id) from origins)
    and not exists (select from origins join geoab.active_runs using (extraction_id))
