"""Renders a run's report, and stores it in geoab.reports, or for a plan in geoab.plans."""

from typing import Any

from geoab_tasks import reports
from geoab_tasks.runs.run import Run
from geoab_tasks.warehouse.statements import acquire_lock, load_sql


def store_report(run: Run, package: str, template: str, *, summary: str, **context: Any) -> None:
    """Render `package`'s `template` with `context`, and store it. `geoab run` prints `summary`."""
    html = reports.render_report(
        package,
        template,
        market=run.market.name,
        as_of=run.window.as_of,
        warnings=run.read_extraction().warnings,
        checks=run.query("runs/validation_results"),
        **context,
    )
    with run.store.begin() as connection:
        acquire_lock(connection, run.pipeline, run.market.name)
        report = run.keys | {"summary": summary, "html": html}
        directory = "plans" if run.pipeline == "plan" else "publish"
        connection.execute(load_sql(f"{directory}/store_report"), report)
