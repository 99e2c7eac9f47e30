"""The list of experiments, each one's page, and "Read out now"."""

import datetime as dt
from typing import Annotated

from fastapi import APIRouter, Form, Response

from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.dependencies import require_experiment
from geoab_tasks.orchestration.ui.pages import Pages, Store, add_refresh
from geoab_tasks.orchestration.ui.results.readout_runs import ReadoutRuns
from geoab_tasks.reports.page import get_template_environment

router = APIRouter()


@router.get("/experiments", dependencies=[require_permission("readout")])
def show_experiments(pages: Pages, store: Store) -> Response:
    from geoab_tasks.experiments.reporting.listing import list_experiments

    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        rows = list_experiments(connection, pages.market, pages.today)
    return pages.render("results/experiments.html", rows=rows)


@router.get("/experiments/{name}", dependencies=[require_permission("readout")])
def show_experiment(name: str, pages: Pages, store: Store, run: str | None = None) -> Response:
    """`run` is the id of a DAG run that "Read out now" has started."""
    from geoab_tasks.experiments.reporting.page import read_experiment_page

    # Before the results are read: a run that ends in between must not stop the refresh early.
    runs = ReadoutRuns.from_metadata(pages.market, requested_run_id=run)
    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        experiment = require_experiment(connection, pages.market.name, name)
        page = read_experiment_page(connection, pages.market, experiment, pages.today)
        working_as_of = runs.find_working_as_of(connection)
    shared_templates = get_template_environment("geoab_tasks.experiments.reporting")
    response = pages.render(
        "results/experiment.html",
        page=page,
        runs=runs,
        as_of=runs.get_next_as_of(page.published),
        failure=page.failure or runs.find_failure(page),
        working_as_of=working_as_of,
        run_authors=runs.find_authors(event.airflow_run_id for event in page.history),
        parts=shared_templates.get_template("experiment.html").module,
    )
    return add_refresh(response) if runs.requested and runs.requested.is_active else response


@router.post("/experiments/{name}/readout", dependencies=[require_permission("readout", "PUT")])
def start_readout(
    name: str,
    pages: Pages,
    store: Store,
    previous_run: Annotated[int, Form(ge=0)] = 0,
    as_of: Annotated[dt.date | None, Form()] = None,
) -> Response:
    """`previous_run` is `ReadoutRuns.latest_number` when the form was shown."""
    from geoab_tasks.experiments.published import read_current_readouts

    market = pages.market
    with store.connect() as connection:
        experiment = require_experiment(connection, market.name, name)
        published = read_current_readouts(connection, market.name, [experiment]).get(name)
    runs = ReadoutRuns.from_metadata(market)
    run_id = runs.start_run(experiment, published, previous_run, pages.authorizer.author, as_of)
    return pages.redirect("experiments", name, run=run_id)
