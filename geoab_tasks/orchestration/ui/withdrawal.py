"""The form that withdraws a published run."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from sqlalchemy import Engine

from geoab_tasks.errors import DataError
from geoab_tasks.orchestration.links import get_page_url
from geoab_tasks.orchestration.ui.access import Authorizer, DagAuthorizer
from geoab_tasks.orchestration.ui.forms import Form, FormModel, Reason, SubmittedValues
from geoab_tasks.orchestration.ui.pages import MarketPages, Store
from geoab_tasks.orchestration.ui.reports import require_attempt
from geoab_tasks.runs.history import Attempt, find_current_run_without
from geoab_tasks.runs.withdrawal import withdraw_runs

router = APIRouter(prefix="/reports/{extraction_id}/withdraw")


class WithdrawalForm(FormModel):
    reason: Reason = Field(description="It is kept permanently, with your name.")


@router.get("")
def show_withdrawal_form(extraction_id: int, store: Store, authorizer: Authorizer) -> Response:
    run, _ = require_attempt(store, authorizer, extraction_id, "PUT")
    if not run.published_at or run.withdrawn_at:
        raise HTTPException(409, _describe_conflict(run))
    return _render_form(store, authorizer, run, Form(WithdrawalForm, {}), 200)


@router.post("")
def withdraw_run(
    extraction_id: int, values: SubmittedValues, store: Store, authorizer: Authorizer
) -> Response:
    run, pipeline = require_attempt(store, authorizer, extraction_id, "PUT")
    market, form = MarketPages(run.market, authorizer).market, Form(WithdrawalForm, values)
    if not (fields := form.parse()):
        return _render_form(store, authorizer, run, form, 422)
    try:
        withdraw_runs(
            store,
            pipeline,
            market,
            run.get_local_as_of(market).isoformat(),
            author=authorizer.author,
            reason=fields.reason,
            extraction_id=extraction_id,
        )
    except DataError:
        run, _ = require_attempt(store, authorizer, extraction_id, "PUT")
        is_repeat = (run.withdrawn_by, run.withdrawal_reason) == (authorizer.author, fields.reason)
        if not is_repeat:
            form.add_error(_describe_conflict(run))
            return _render_form(store, authorizer, run, form, 409)
    return RedirectResponse(get_page_url(f"/reports/{extraction_id}"), 303)


def _describe_conflict(run: Attempt) -> str:
    if run.withdrawn_at:
        return f"{run.withdrawn_by} has already withdrawn this run: {run.withdrawal_reason}"
    if run.outcome == "replaced":
        return "A later run of the same date has replaced this one. Review that run instead."
    return "This run is not published."


def _render_form(
    store: Engine,
    authorizer: DagAuthorizer,
    run: Attempt,
    form: Form[WithdrawalForm],
    status_code: int,
) -> Response:
    with store.connect() as connection:
        next_run = find_current_run_without(connection, run)
    return MarketPages(run.market, authorizer).render(
        "withdrawal.html", status_code=status_code, run=run, next_run=next_run, form=form
    )
