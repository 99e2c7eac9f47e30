-- The whole test group's results in each experiment's newest readout up to as_of, if it has a channel.
with readouts as (
    select distinct on (experiment) market, experiment, revision
    from geoab.active_experiment_readouts
    where market = :market and as_of <= :as_of
    order by experiment, as_of desc
)
select
    experiment, channel, test_type, start_date, results.metric, results.metric_definition, is_money,
    results.is_final, results.verdict, lift, lift_low, lift_high, standard_error,
    degrees_of_freedom, iroas, iroas_standard_error, stops.last_day is not null as was_stopped,
    forced_despite is not null as was_forced,
    amendment_count < (
        select count(*) from geoab.experiment_amendments as amendments
        where amendments.market = :market and amendments.experiment = readouts.experiment
    ) as is_outdated
from readouts
join geoab.experiment_results as results using (market, experiment, revision)
join geoab.experiment_revisions as revisions using (market, experiment, revision)
join geoab.experiments using (market, experiment)
left join geoab.experiment_stops as stops using (market, experiment)
where cell = 0 and channel is not null and experiment not in (
    select experiment from geoab.experiment_stops where market = :market and is_cancelled
)
order by start_date, experiment, results.metric
