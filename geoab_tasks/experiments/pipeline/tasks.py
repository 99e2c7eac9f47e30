"""The readout DAG's tasks. One run measures all of a market's experiments that are due."""

from dataclasses import replace

import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.analysis.readout import Readout, compute_readout
from geoab_tasks.experiments.analysis.spend import Spend
from geoab_tasks.experiments.metrics import describe_metric_change
from geoab_tasks.experiments.pipeline.artifacts import (
    DUE_EXPERIMENTS,
    DUPLICATE_SPEND,
    LAUNCHED_EXPERIMENTS,
    OUTDATED_NAMES,
    READOUTS,
    SEGMENT_NAMES,
    SEGMENT_ORDERS,
    SPEND,
)
from geoab_tasks.experiments.pipeline.extraction import (
    extract_experiments,
    extract_segment_orders,
    extract_spend,
)
from geoab_tasks.experiments.pipeline.revisions import add_revision
from geoab_tasks.experiments.published import format_failure_prefix
from geoab_tasks.experiments.registry import read_arm_locations
from geoab_tasks.geo.data.periods import get_period_name
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.geo.pipeline.artifacts import (
    LOCATIONS,
    ORDER_ARTIFACTS,
    ORDER_SOURCE,
    ORDERS,
    ROW_COUNT_COLUMNS,
)
from geoab_tasks.geo.pipeline.extraction import extract_orders, filter_known_locations_and_days
from geoab_tasks.parallel import limit_blas_threads
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.runs.user_suites import USER_SUITE_RESULTS
from geoab_tasks.warehouse.sources import Sources

_EXPERIMENT_INPUTS = (
    LAUNCHED_EXPERIMENTS,
    DUE_EXPERIMENTS,
    OUTDATED_NAMES,
    SPEND,
    SEGMENT_NAMES,
    SEGMENT_ORDERS,
)


@declare_task(writes=[*ORDER_ARTIFACTS, *_EXPERIMENT_INPUTS, DUPLICATE_SPEND])
def extract(run: Run, sources: Sources) -> None:
    due = extract_experiments(run)
    history_start = min(experiment.history_start for experiment in due)
    extract_orders(run, sources, history_days=(run.window.date - history_start).days)
    extract_spend(run, sources, due)
    extract_segment_orders(run, sources, due)


@declare_task(reads=[*ORDER_ARTIFACTS, DUE_EXPERIMENTS, DUPLICATE_SPEND, USER_SUITE_RESULTS])
def validate(run: Run) -> None:
    from geoab_tasks.experiments.pipeline.suites import build_readout_checks
    from geoab_tasks.runs.audit import audit_extraction

    due, daily = run.read_json(DUE_EXPERIMENTS), _read_daily(run)
    newest_day = daily["date"].max().date() if len(daily) else run.window.last_day
    audit_extraction(run, build_readout_checks(run, due, newest_day))


@declare_task(reads=[ORDERS, LOCATIONS, ORDER_SOURCE, *_EXPERIMENT_INPUTS], writes=[READOUTS])
@limit_blas_threads()
def measure(run: Run) -> None:
    """An experiment that cannot be measured is reported, and fails the run only if none can be."""
    daily, readouts, error_messages = _read_daily(run), [], []
    for experiment in run.read_json(DUE_EXPERIMENTS):
        if daily["date"].max().date() < experiment.start:
            # Run-level, here and below: without a readout the experiment has no report section.
            period_name = get_period_name(experiment.period_days)
            message = (
                f"{experiment.name} has begun, but has no orders yet for a whole {period_name}."
            )
            run.add_diagnostic(
                Diagnostic("no_orders_yet", "warning", message, start=experiment.start)
            )
            continue
        try:
            readout = _measure_experiment(run, daily, experiment)
        except DataError as error:
            message = f"{format_failure_prefix(experiment.name)}{error}"
            run.add_diagnostic(Diagnostic("readout_failed", "blocking", message))
            # A finished experiment's orders may be past the source's retention.
            if experiment.name not in run.read_json(OUTDATED_NAMES):
                error_messages.append(message)
            continue
        readouts.append(readout)
        for diagnostic in readout.diagnostics:
            run.add_diagnostic(
                diagnostic, experiment=experiment.name, location_names=readout.location_names
            )
    if error_messages and not readouts:
        raise DataError("\n".join(error_messages))
    run.write_json(READOUTS, readouts)


@declare_task(reads=[READOUTS, ORDER_SOURCE])
def publish(run: Run) -> None:
    readouts, source = run.read_json(READOUTS), run.read_json(ORDER_SOURCE)
    with open_partition(run) as partition:
        rows = [
            (readout.experiment.name, add_revision(partition, readout, source))
            for readout in readouts
        ]
        partition.replace(
            "experiment_readouts", pd.DataFrame(rows, columns=["experiment", "revision"])
        )


@declare_task(reads=[READOUTS, ORDERS, ORDER_SOURCE])
def report(run: Run) -> None:
    from geoab_tasks.experiments.pipeline.report import store_readout_report

    store_readout_report(run)


def _read_daily(run: Run) -> pd.DataFrame:
    """A location stays in its experiment even if it has since been removed from the locations."""
    location_ids = list(run.read_frame(LOCATIONS, ["location_id"])["location_id"])
    for experiment in run.read_json(DUE_EXPERIMENTS):
        location_ids += experiment.split.locations
    return filter_known_locations_and_days(
        run.read_frame(ORDERS).drop(columns=list(ROW_COUNT_COLUMNS)),
        pd.DataFrame({"location_id": location_ids}),
    )


def _read_locations(run: Run, experiment: Experiment) -> pd.DataFrame:
    with run.store.connect() as connection:
        return read_arm_locations(connection, run.market.name, experiment.name)


def _find_changed_metrics(run: Run, experiment: Experiment) -> dict[str, str]:
    """Describe, by name, each measured metric that has since been removed or redefined.

    Raises DataError if that is the planned one.
    """
    market = run.market
    if change := describe_metric_change(
        market, experiment.split.metric, experiment.metric_definition
    ):
        raise DataError(change)
    definitions = run.query("experiments/metric_definitions", experiment=experiment.name)
    return {
        name: change
        for name, definition in definitions.itertuples(index=False)
        if (change := describe_metric_change(market, name, definition))
    }


def _measure_experiment(run: Run, daily: pd.DataFrame, experiment: Experiment) -> Readout:
    changed_metrics, settings = _find_changed_metrics(run, experiment), run.market.readout
    source, spend = run.read_json(ORDER_SOURCE), run.read_frame(SPEND)
    if error := source.metric_errors.get(experiment.split.metric):
        raise DataError(error)
    names, locations = run.read_frame(SEGMENT_NAMES), _read_locations(run, experiment)
    names = names[names["experiment"] == experiment.name]
    by_segment = None
    if experiment.segments_as_of and source.has_user_ids:
        by_segment = run.read_frame(SEGMENT_ORDERS.with_key(experiment.name))
    readout = compute_readout(
        daily,
        experiment,
        metrics=[name for name in source.metrics if name not in changed_metrics],
        money_metrics=list(filter(run.market.is_money, source.metrics)),
        others=[other for other in run.read_json(LAUNCHED_EXPERIMENTS) if other != experiment],
        spend=Spend(spend, settings.spend_omits_zeros, settings.currency) if len(spend) else None,
        by_segment=by_segment,
        segment_names=dict(zip(names["segment_id"], names["name"], strict=True)),
        location_names=dict(zip(locations["location_id"], locations["name"], strict=True)),
    )
    changes = (
        Diagnostic("metric_changed", "warning", f"{name} is no longer measured. {change}")
        for name, change in changed_metrics.items()
    )
    return replace(readout, diagnostics=(*readout.diagnostics, *changes))
