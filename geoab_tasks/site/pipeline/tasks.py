"""The site DAG's tasks, in order. The three training tasks are the steps of `Optimizer.learn`."""

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import NothingToDoError
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.runs.user_suites import USER_SUITE_RESULTS
from geoab_tasks.site.bandit.optimizer import Optimizer
from geoab_tasks.site.pipeline.artifacts import (
    CHECKPOINT,
    CLUSTERED_OPTIMIZER,
    DAYS,
    DUPLICATE_VISIT_IDS,
    LOG_QUALITY,
    MAPPED_OPTIMIZER,
    SNAPSHOT,
    TRAFFIC,
    TRAINED_OPTIMIZER,
    VISITS,
)
from geoab_tasks.site.pipeline.batches import iterate_visit_batches
from geoab_tasks.site.pipeline.live_extraction import extract_live_visits
from geoab_tasks.site.pipeline.log_extraction import extract_logged_visits
from geoab_tasks.site.pipeline.tables import build_tables
from geoab_tasks.site.reporting.result import SiteResult
from geoab_tasks.site.storage.layouts import read_layout
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.warehouse.statements import load_sql

_MAP_BATCH_SIZE = 50_000
# Small enough that the baseline rate follows a site-wide change within a backlog.
_OUTCOME_BATCH_SIZE = 10_000


@declare_task(
    writes=[SNAPSHOT, CHECKPOINT, TRAFFIC, DAYS, VISITS, LOG_QUALITY, DUPLICATE_VISIT_IDS]
)
def extract(run: Run, sources: Sources) -> None:
    """Stage live visits if the site has ever had slots, and past logs otherwise.

    Raise NothingToDoError if the market has neither.
    """
    with run.store.begin() as connection:
        saved = read_layout(connection, run.market.name, served_before=run.window.cutoff)
        seen_until = connection.execute(load_sql("site/watermark"), run.keys).scalar_one()
    if saved.layout.slots:
        extract_live_visits(run, saved, seen_until)
        if "visits" in run.market.sources or sources.find("visits"):
            message = "The site has slots, so it learns from live visits and not from past logs."
            run.add_diagnostic(Diagnostic("logs_ignored", "info", message))
    elif logs := sources.find("visits"):
        extract_logged_visits(run, sources, logs, seen_until)
    else:
        raise NothingToDoError(
            f"The market {run.market.name} has no site as of this date. Define its slots in the "
            f"editor (`geoab up`), or run `geoab load visits FILE --market {run.market.name}`."
        )


@declare_task(reads=[SNAPSHOT, DAYS, VISITS, LOG_QUALITY, DUPLICATE_VISIT_IDS, USER_SUITE_RESULTS])
def validate(run: Run) -> None:
    """Run and record the checks. Raise DataError if one of severity "fail" does not pass."""
    # Imported here so that the other tasks do not load Great Expectations.
    from geoab_tasks.runs.audit import audit_extraction
    from geoab_tasks.site.pipeline.suites import build_site_checks

    audit_extraction(run, build_site_checks(run))


@declare_task(reads=[SNAPSHOT, CHECKPOINT, VISITS], writes=[MAPPED_OPTIMIZER])
def update_map(run: Run) -> None:
    """Restore the optimizer from the checkpoint, and update its map with the new visitors."""
    snapshot = run.read_json(SNAPSHOT)
    optimizer = run.read_json(CHECKPOINT).restore_optimizer(
        snapshot.choices, run.market.site.learning, snapshot.renamed_slots
    )
    for batch in iterate_visit_batches(run, "has_arrived", _MAP_BATCH_SIZE):
        optimizer.update_map(batch.visitors)
    run.write_json(MAPPED_OPTIMIZER, optimizer.to_dict())


@declare_task(reads=[SNAPSHOT, MAPPED_OPTIMIZER], writes=[CLUSTERED_OPTIMIZER])
def recluster(run: Run) -> None:
    """Cluster the map's nodes if due. Always do so for past logs, which no later run resumes."""
    optimizer = Optimizer.from_dict(run.read_json(MAPPED_OPTIMIZER))
    optimizer.recluster(force=run.read_json(SNAPSHOT).source == "logs")
    run.write_json(CLUSTERED_OPTIMIZER, optimizer.to_dict())


@declare_task(reads=[VISITS, CLUSTERED_OPTIMIZER], writes=[TRAINED_OPTIMIZER])
def update_variants(run: Run) -> None:
    """Fit the conversion model to due visits and late conversions, excluding the holdout."""
    optimizer = Optimizer.from_dict(run.read_json(CLUSTERED_OPTIMIZER))
    for batch in iterate_visit_batches(run, "is_due and not is_holdout", _OUTCOME_BATCH_SIZE):
        optimizer.update_variants(
            batch.visitors, batch.pages, batch.converted, amounts=batch.amounts
        )
    for batch in iterate_visit_batches(run, "is_late and not is_holdout", _OUTCOME_BATCH_SIZE):
        optimizer.credit_late_conversions(batch.visitors, batch.pages, amounts=batch.amounts)
    run.write_json(TRAINED_OPTIMIZER, optimizer.to_dict())


@declare_task(reads=[SNAPSHOT, DAYS, TRAFFIC, TRAINED_OPTIMIZER])
def publish(run: Run) -> None:
    """Replace the run's rows and delete expired runs and visits, in one transaction."""
    result, settings = _read_result(run), run.market.site
    tables = build_tables(result, settings.learning)
    prune_parameters = run.keys | {
        "seen_until": result.snapshot.seen_until,
        "retention_days": settings.retention_days,
        "timezone": run.market.timezone,
    }
    with open_partition(run) as partition:
        for table, rows in tables.items():
            partition.replace(table, rows)
        partition.connection.execute(load_sql("site/prune"), prune_parameters)


@declare_task(reads=[SNAPSHOT, DAYS, TRAFFIC, TRAINED_OPTIMIZER])
def report(run: Run) -> None:
    """Render and store the HTML report."""
    # Imported here so that the other tasks do not load Matplotlib.
    from geoab_tasks.runs.report import store_report
    from geoab_tasks.site.reporting.report import build_report_context

    context = build_report_context(_read_result(run), run.market)
    store_report(run, "geoab_tasks.site.reporting", "report.html", **context)


def _read_result(run: Run) -> SiteResult:
    optimizer = Optimizer.from_dict(run.read_json(TRAINED_OPTIMIZER))
    return SiteResult(
        run.read_json(SNAPSHOT),
        optimizer,
        run.read_frame(DAYS),
        run.read_json(TRAFFIC),
        run.market.site.sticky_days,
    )
