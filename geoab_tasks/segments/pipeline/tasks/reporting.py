"""The task that stores the report."""

from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.segments import stages
from geoab_tasks.segments.pipeline.artifacts import (
    BACKTEST,
    CUSTOMER_VALUES,
    EXCLUSIONS,
    EXTRACT_METADATA,
    FEATURES,
    K_SCORES,
    MIGRATION,
    PROFILES,
    REFERENCE_STATE,
    SEGMENT_VALUES,
    SEGMENTS,
    SELECTION,
    SUMMARY_TABLES,
    TRAINING_SAMPLE,
    VALUE_COVERAGE,
    VALUE_DECILES,
    VALUE_MODEL,
    VALUE_SCORES,
    VALUE_TABLES,
)
from geoab_tasks.segments.pipeline.shards import iterate_shards
from geoab_tasks.segments.reporting.holdout import HoldoutSummary
from geoab_tasks.segments.reporting.outlook import ValueOutlook, build_cells


@declare_task(
    reads=[
        EXTRACT_METADATA,
        REFERENCE_STATE,
        TRAINING_SAMPLE,
        SELECTION,
        EXCLUSIONS,
        *SUMMARY_TABLES,
        VALUE_COVERAGE,
        CUSTOMER_VALUES,
        *VALUE_TABLES,
    ]
)
def report(run: Run) -> None:
    """Render and store the HTML report and the text summary."""
    # matplotlib is slow to import.
    from geoab_tasks.runs.report import store_report
    from geoab_tasks.segments.reporting.report import build_report_context
    from geoab_tasks.segments.reporting.summary import format_summary

    selection = run.read_json(SELECTION)
    metadata = run.read_json(EXTRACT_METADATA)
    unused_columns = metadata.unused_columns
    tables = stages.SummaryTables(
        segments=run.read_frame(SEGMENTS),
        profiles=run.read_frame(PROFILES),
        features=run.read_frame(FEATURES),
        k_scores=run.read_frame(K_SCORES),
        backtest=run.read_frame(BACKTEST),
        migration=run.read_frame(MIGRATION),
    )
    outlook = _read_outlook(run)
    context = build_report_context(
        selection,
        tables,
        sample=run.read_frame(TRAINING_SAMPLE),
        reference=run.read_json(REFERENCE_STATE).model,
        options=run.market.segments,
        unused_columns=unused_columns,
        excluded_count=sum(map(len, iterate_shards(run, EXCLUSIONS))),
        move_counts=run.query("segments/count_moves"),
        currency=run.market.readout.currency,
        has_outliers=bool(metadata.outliers.diagnostics),
        outlook=outlook,
    )
    summary = format_summary(tables.segments, selection.model.categories, unused_columns, outlook)
    store_report(run, "geoab_tasks.segments.reporting", "report.html", summary=summary, **context)


def _read_outlook(run: Run) -> ValueOutlook | None:
    """Return None if the run has no value forecast."""
    model_rows = run.read_frame(VALUE_MODEL)
    if model_rows.empty:
        return None
    coverage = run.read_json(VALUE_COVERAGE)
    return ValueOutlook(
        market=run.market.name,
        start=run.window.date,
        horizon_days=int(model_rows["horizon_days"].item()),
        has_amounts=coverage.has_amounts,
        currency=run.market.readout.currency if coverage.has_amounts else "",
        segment_names=run.read_frame(SEGMENTS).set_index("segment_id")["name"].rename(str),
        cells=build_cells(run.read_frame(SEGMENT_VALUES), iterate_shards(run, CUSTOMER_VALUES)),
        holdout=HoldoutSummary.from_tables(
            run.read_frame(VALUE_SCORES), run.read_frame(VALUE_DECILES), run.window.date, coverage
        ),
    )
