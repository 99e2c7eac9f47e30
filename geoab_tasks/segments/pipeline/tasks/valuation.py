"""The tasks that forecast customer value. If there is no forecast, they stage empty tables."""

import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.runs.artifacts import FrameArtifact
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.segments.pipeline.artifacts import (
    ASSIGNMENTS,
    BOOKING_DAYS,
    CUSTOMER_VALUES,
    EXTRACT_METADATA,
    SEGMENT_VALUES,
    VALUE_COVERAGE,
    VALUE_DECILES,
    VALUE_MODEL,
    VALUE_SAMPLE,
    VALUE_SCORES,
)
from geoab_tasks.segments.value import stages
from geoab_tasks.segments.value.diagnostics import iterate_value_diagnostics
from geoab_tasks.segments.value.model import ValueModel
from geoab_tasks.segments.value.validation import get_published_method


@declare_task(reads=[VALUE_COVERAGE, VALUE_SAMPLE], writes=[VALUE_SCORES, VALUE_DECILES])
def backtest_value(run: Run) -> None:
    """Score the value model, RFM and last period's spend on a held-out last period."""
    coverage, horizon_days = run.read_json(VALUE_COVERAGE), run.market.segments.horizon_days
    if shortfall := coverage.describe_shortfall(run.window.date, horizon_days):
        run.add_diagnostic(Diagnostic("no_value_forecast", "warning", shortfall))
        _write_empty_frames(run, VALUE_SCORES, VALUE_DECILES)
        return
    validation = stages.backtest_value(run.read_frame(VALUE_SAMPLE), coverage, horizon_days)
    run.write_frame(VALUE_SCORES, validation.scores)
    run.write_frame(VALUE_DECILES, validation.deciles)
    for diagnostic in iterate_value_diagnostics(validation.scores, coverage, run.window.date):
        run.add_diagnostic(diagnostic)


@declare_task(
    reads=[EXTRACT_METADATA, VALUE_COVERAGE, VALUE_SAMPLE, VALUE_SCORES],
    writes=[VALUE_MODEL],
)
def fit_value(run: Run) -> list[dict[str, int]]:
    """Fit the best method. Return the keyword arguments of each mapped `score_value` task."""
    scores, horizon_days = run.read_frame(VALUE_SCORES), run.market.segments.horizon_days
    if scores.empty:
        _write_empty_frames(run, VALUE_MODEL)
    else:
        method = get_published_method(scores)
        model = stages.fit_value(
            run.read_frame(VALUE_SAMPLE), run.read_json(VALUE_COVERAGE), method, horizon_days
        )
        row = {"method": method, "horizon_days": horizon_days, "model": model.to_json()}
        run.write_frame(VALUE_MODEL, pd.DataFrame([row]))
    return [{"shard": shard} for shard in range(run.read_json(EXTRACT_METADATA).shard_count)]


@declare_task(reads=[VALUE_COVERAGE, VALUE_MODEL, BOOKING_DAYS], writes=[CUSTOMER_VALUES])
def score_value(run: Run, shard: int) -> None:
    """Forecast one shard of customers."""
    model_rows = run.read_frame(VALUE_MODEL)
    if model_rows.empty:
        _write_empty_frames(run, CUSTOMER_VALUES.with_key(shard))
        return
    values = stages.score_value(
        run.read_frame(BOOKING_DAYS.with_key(shard)),
        run.read_json(VALUE_COVERAGE),
        ValueModel.from_json(model_rows["model"].item()),
    )
    run.write_frame(CUSTOMER_VALUES.with_key(shard), values)


@declare_task(
    reads=[EXTRACT_METADATA, VALUE_MODEL, CUSTOMER_VALUES, ASSIGNMENTS], writes=[SEGMENT_VALUES]
)
def profile_value(run: Run) -> None:
    """Sum the forecasts of all shards by segment and tier."""
    if run.read_frame(VALUE_MODEL).empty:
        _write_empty_frames(run, SEGMENT_VALUES)
        return
    shards = (
        (
            run.read_frame(CUSTOMER_VALUES.with_key(shard)),
            run.read_frame(ASSIGNMENTS.with_key(shard)),
        )
        for shard in range(run.read_json(EXTRACT_METADATA).shard_count)
    )
    run.write_frame(SEGMENT_VALUES, stages.profile_value(shards))


def _write_empty_frames(run: Run, *artifacts: FrameArtifact) -> None:
    for artifact in artifacts:
        run.write_frame(artifact, pd.DataFrame(columns=artifact.columns))
