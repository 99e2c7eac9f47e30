"""The form that starts a plan. The work is a run of the plan DAG."""

import datetime as dt
import hashlib
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Engine

from geoab_tasks.config import Market
from geoab_tasks.config.requests import InvalidRequestError, PlanRequest
from geoab_tasks.errors import ConfigError
from geoab_tasks.orchestration.names import get_dag_id
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.forms import Form, SubmittedValues
from geoab_tasks.orchestration.ui.pages import Pages, Store
from geoab_tasks.orchestration.ui.planning.choices import read_choices
from geoab_tasks.orchestration.ui.planning.plan_form import (
    ALTERNATIVE_LABELS,
    PlanForm,
    add_request_errors,
    create_form,
)
from geoab_tasks.orchestration.ui.planning.records import require_plan
from geoab_tasks.warehouse.statements import acquire_lock

MAX_ACTIVE_PLANS = 5  # queued or running, per market
router = APIRouter(dependencies=[require_permission("geo", "PUT")])


@router.get("/plans/new")
def show_form(pages: Pages, store: Store, source: str | None = None) -> Response:
    """`source` is the run id of the plan whose request fills in the form."""
    with store.connect() as connection:
        options = require_plan(connection, pages.market.name, source).options if source else {}
    form = create_form(pages.market, options)
    return pages.render("planning/new.html", **build_form_context(pages.market, store, form))


@router.post("/plans/new")
def start_plan(pages: Pages, store: Store, values: SubmittedValues) -> Response:
    market, form, status_code = pages.market, Form(PlanForm, values), 422
    try:
        if fields := form.parse():
            request = PlanRequest.from_options(fields.to_options(market))
            request.resolve(market, dt.datetime.now(dt.UTC))
            digest = hashlib.sha256((fields.token + request.model_dump_json()).encode())
            run_id = f"plan__{digest.hexdigest()[:12]}"  # a repeated submit has the same id
            _queue_run(store, market.name, run_id, request, pages.authorizer.author)
            return pages.redirect("plans", run_id)
    except InvalidRequestError as error:
        add_request_errors(form, error)
    except ConfigError as error:
        form.add_error(error)
        status_code = 409
    context = build_form_context(market, store, form)
    return pages.render("planning/new.html", status_code=status_code, **context)


def build_form_context(market: Market, store: Engine, form: Form[PlanForm]) -> dict[str, Any]:
    """Return the variables of planning/form.html."""
    choices = read_choices(market, store, form.values.getlist("locations"))
    return {"form": form, "choices": choices, "alternatives": ALTERNATIVE_LABELS}


def _queue_run(store: Engine, market: str, run_id: str, request: PlanRequest, author: str) -> None:
    """Raise ConfigError if the market has too many active plans, or Airflow lacks the DAG."""
    dag_id = get_dag_id("plan", market)
    with store.begin() as connection:
        acquire_lock(connection, "plan queue", market)
        is_full = metadata.count_active_runs(dag_id) >= MAX_ACTIVE_PLANS
        if is_full and metadata.find_run(dag_id, run_id) is None:
            advice = (
                "Submit this one again when one has finished."
                if metadata.is_scheduler_alive()
                else "They continue when Airflow's scheduler, which is not running, starts again."
            )
            raise ConfigError(
                f"The market has {MAX_ACTIVE_PLANS} plans queued or running, which is the limit. "
                + advice
            )
        metadata.trigger_run(dag_id, run_id=run_id, conf=request.to_options(), author=author)
