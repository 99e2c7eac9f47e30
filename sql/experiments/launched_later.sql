-- Experiments that came out of this date's designs, or a later one's, on a later day. A rerun of
-- this date must not reserve their locations. A plan must, or its designs could not be launched.
select experiment
from geoab.experiments
join geoab.geo_designs as designs using (market, design_id)
where market = :market and designs.as_of >= :as_of and start_date >= :as_of
    and launched_at >= cast(:cutoff as timestamptz) + interval '1 day'
    and :pipeline <> 'plan'
