"""Selects the results that can calibrate a model, and writes them in one tool's format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.config import Market
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.experiments.analysis.spend import BASELINE_DAYS
from geoab_tasks.experiments.exports.calibration.formats import (
    ROW_BUILDERS,
    LiftTest,
    RejectedResultError,
)
from geoab_tasks.experiments.exports.calibration.market_spend import measure_market_spend
from geoab_tasks.experiments.exports.calibration.summary import require_results
from geoab_tasks.experiments.exports.files import ExportResult, write_csv
from geoab_tasks.experiments.exports.option_values import CalibrationFormat, ModelPeriod
from geoab_tasks.experiments.metrics import get_metric_definition
from geoab_tasks.formatting import format_count, format_list, format_percent
from geoab_tasks.geo.design.experiment import DAY, Experiment
from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.databases import Warehouse
from geoab_tasks.warehouse.sources import open_sources
from geoab_tasks.warehouse.statements import load_sql

_BIAS_NOTE = (
    "Leaving out tests for their low returns biases the model upwards. Allow for them in those "
    "channels' priors; `geoab export calibration` without --format has their figures."
)


def export_model_calibration(
    market: Market,
    path: Path,
    file_format: CalibrationFormat,
    *,
    store: Engine,
    warehouse: Warehouse,
    metric: str | None = None,
    period: ModelPeriod = "week",
    new_names: Mapping[str, str] | None = None,
) -> ExportResult:
    """Write one row per finished test. Cells share a control, so they count as one test.

    `new_names` maps a channel or the metric to its name in the model.
    """
    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        results = read_frame(connection, load_sql("exports/model_results"), market=market.name)
        launched = read_experiments(connection, market.name)
    require_results(results, market.name, metric)
    experiments = [item for item in launched if item.name in set(results["experiment"])]
    experiments.sort(key=lambda experiment: experiment.start)
    metric = metric or _choose_metric(results, experiments)
    results_by_name = {row.experiment: row for row in results.itertuples() if row.metric == metric}
    spend = _read_spend(market, experiments, store, warehouse)
    renames = _fold_names(new_names or {}, [metric, *spend["channel"].dropna().unique()])

    tests, rows, omissions = [], [], {}
    for experiment in experiments:
        try:
            test = _build_test(
                experiment, results_by_name.get(experiment.name), market, spend, renames
            )
            rows.append(ROW_BUILDERS[file_format](test, period))
            tests.append(test)
        except DataError as reason:
            omissions[experiment.name] = reason
    notes = [f"{name} is left out: {reason}." for name, reason in omissions.items()]
    if any(isinstance(reason, RejectedResultError) for reason in omissions.values()):
        notes.append(_BIAS_NOTE)
    if not rows:
        title = f"Nothing was written: no test of {market.name} fits --format {file_format}."
        raise DataError("\n".join([title, *notes]))
    write_csv(path, pd.DataFrame(rows))
    content = f"{format_count(len(rows), 'experiment')}, in {metric}"
    return ExportResult((path,), content, (*_describe_scale(tests, file_format, period), *notes))


def _choose_metric(results: pd.DataFrame, experiments: list[Experiment]) -> str:
    """Revenue, which most models explain; without it, the metric that every test planned."""
    if "revenue" in set(results["metric"]):
        return "revenue"
    planned_metrics = {experiment.split.metric for experiment in experiments}
    if len(planned_metrics) > 1:
        raise DataError(
            f"The tests are on several metrics: {format_list(planned_metrics)}. Name the one that "
            "the model explains with --metric."
        )
    return planned_metrics.pop()


def _read_spend(
    market: Market, experiments: list[Experiment], store: Engine, warehouse: Warehouse
) -> pd.DataFrame:
    first_day = min(experiment.start for experiment in experiments) - BASELINE_DAYS * DAY
    as_of = max(experiment.final_day for experiment in experiments) + DAY
    with open_sources(market, store=store, warehouse=warehouse) as sources:
        if relation := sources.find("spend"):
            return sources.read("spend", relation, first_day=first_day, as_of=as_of)
    raise DataError(
        f"A model is calibrated by the return on spend, and {market.name} has no spend. Run "
        f"`geoab load spend FILE --market {market.name}`, and then the readout."
    )


def _fold_names(new_names: Mapping[str, str], known_names: list[str]) -> dict[str, str]:
    for name in new_names:
        if name.casefold() not in map(str.casefold, known_names):
            description = describe_unknown_name("channel or metric", name, known_names)
            raise DataError(f"--rename has an {description}")
    return {name.casefold(): new_name for name, new_name in new_names.items()}


def _build_test(
    experiment: Experiment,
    result: Any,
    market: Market,
    spend: pd.DataFrame,
    renames: Mapping[str, str],
) -> LiftTest:
    """`result` is a row of model_results.sql, or None. Raise DataError with a clause if unfit."""
    if result is None:
        raise DataError("its readout does not have this metric")
    is_redefined = pd.notna(result.metric_definition) and (
        result.metric_definition != get_metric_definition(market, result.metric)
    )
    conditions = {
        "it was amended after its latest readout. Run the readout again": (
            result.amendment_count < len(experiment.amendments)
        ),
        "its result is withheld": result.is_withheld,
        "its readout is not final": not result.is_final,
        "it was stopped early, perhaps for its result": experiment.stopped_on,
        "it was read with another definition of the metric": is_redefined,
        "its change in spend is unknown": pd.isna(result.iroas),
    }
    if reason := next((reason for reason, applies in conditions.items() if applies), None):
        raise DataError(reason)
    market_spend = measure_market_spend(spend, experiment, result.incremental_spend)
    return LiftTest(
        experiment,
        channel=renames.get(market_spend.channel.casefold(), market_spend.channel),
        metric=renames.get(result.metric.casefold(), result.metric),
        is_money=market.is_money(result.metric),
        iroas=result.iroas,
        iroas_standard_error=result.iroas_standard_error,
        p_value=result.p_value,
        incremental_spend=result.incremental_spend,
        spend=market_spend,
    )


def _describe_scale(
    tests: list[LiftTest], file_format: CalibrationFormat, period: ModelPeriod
) -> list[str]:
    if file_format == "meridian":
        return [
            f"{test.experiment.name} measured a marginal return. If the channel saturates, that "
            "understates the average return, which Meridian's ROI prior is for."
            for test in tests
            if test.is_marginal
        ]
    notes = [
        f"{test.experiment.name} covered {format_percent(test.spend.spend_share, 0)} of "
        f"{test.channel}'s spend, so its return is applied to the whole market's."
        for test in tests
        if round(test.spend.spend_share, 2) < 1
    ]
    if file_format == "pymc-marketing":
        notes.append(f"The figures are per {period}. If the model's rows are not, set --period.")
    return notes
