-- Later runs skip a finished experiment, so its diagnostics follow its own latest readout.
create view geoab.current_diagnostics as
select *
from geoab.diagnostics
where case
    when experiment is null then extraction_id in (select extraction_id from geoab.current_runs)
    else (market, experiment, as_of) in (
        select market, experiment, as_of from geoab.current_experiment_readouts
    )
end
