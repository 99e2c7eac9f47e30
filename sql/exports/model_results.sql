-- The whole test group's latest result, by experiment and metric.
select
    experiment, results.metric, results.metric_definition, results.is_final, p_value,
    incremental_spend, iroas, iroas_standard_error, amendment_count,
    -- Without a verdict on the planned metric, no other metric of it is reliable either.
    coalesce('withheld' in (results.verdict, revisions.verdict), false) as is_withheld
from geoab.current_experiment_results as results
join geoab.experiment_revisions as revisions using (market, experiment, revision)
where market = :market and cell = 0
