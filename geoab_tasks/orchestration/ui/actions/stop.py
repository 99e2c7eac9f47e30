"""Stops an experiment after a last day, or cancels it."""

import datetime as dt
from typing import Self

from fastapi import APIRouter, Response
from pydantic import Field, model_validator
from sqlalchemy import Engine

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.registry import (
    list_possible_last_days,
    read_seen_through,
    stop_experiment,
)
from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.actions.errors import record_error
from geoab_tasks.orchestration.ui.dependencies import require_experiment
from geoab_tasks.orchestration.ui.forms import Form, FormModel, Reason, SubmittedValues
from geoab_tasks.orchestration.ui.pages import MarketPages, Pages, Store

router = APIRouter(
    prefix="/experiments/{name}/stop", dependencies=[require_permission("readout", "PUT")]
)


class StopForm(FormModel):
    cancel: bool = Field(title="Cancel it")
    last_day: dt.date | None = Field(None, title="Last day")
    reason: Reason = Field(description="It is kept permanently, with your name.")

    @model_validator(mode="after")
    def _require_last_day(self) -> Self:
        if not (self.cancel or self.last_day):
            raise ValueError("“Last day” is required to stop the test early.")
        return self


@router.get("")
def show_stop_form(name: str, pages: Pages, store: Store) -> Response:
    return _render_form(name, None, pages, store, 200)


@router.post("")
def submit_stop(name: str, values: SubmittedValues, pages: Pages, store: Store) -> Response:
    form = Form(StopForm, values)
    if not (fields := form.parse()):
        return _render_form(name, form, pages, store, 422)
    try:
        stop_experiment(
            store,
            pages.market.name,
            name,
            last_day=None if fields.cancel else fields.last_day,
            reason=fields.reason,
            author=pages.authorizer.author,
        )
    except DataError as error:
        return _render_form(name, form, pages, store, record_error(form, error))
    return pages.redirect("experiments", name)


def _render_form(
    name: str, form: Form[StopForm] | None, pages: MarketPages, store: Engine, status_code: int
) -> Response:
    with store.connect() as connection:
        experiment = require_experiment(connection, pages.market.name, name)
        last_days = list_possible_last_days(connection, pages.market.name, experiment)
        seen_through = read_seen_through(connection, pages.market.name, name)
    # Only a running test has a default: a cancellation must be chosen.
    is_running = experiment.get_state(pages.today) == "running"
    last_day = next((day for day in last_days if day >= pages.today and is_running), None)
    return pages.render(
        "actions/stop.html",
        status_code=status_code,
        experiment=experiment,
        form=form or Form(StopForm, {"cancel": False, "last_day": last_day} if last_day else {}),
        last_days=last_days,
        seen_through=seen_through,
    )
