"""Launches a design: the form, the summary of what will be frozen, and the confirmation."""

import datetime as dt
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from geoab_tasks.choices import Alternative, EstimatorName, TestType
from geoab_tasks.errors import GeoabError
from geoab_tasks.experiments.designs import propose_start
from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.actions.errors import record_error
from geoab_tasks.orchestration.ui.dependencies import open_warehouse, require_design
from geoab_tasks.orchestration.ui.forms import Form, FormModel, SubmittedValues
from geoab_tasks.orchestration.ui.pages import Pages, Store

if TYPE_CHECKING:
    from geoab_tasks.experiments.launch import PreparedLaunch

router = APIRouter(
    prefix="/designs/{design_id}/launch",
    dependencies=[require_permission("readout", "PUT"), require_permission("geo")],
)

_CHANGED_MESSAGE = (
    "The data or another experiment has changed since your summary. This is the new summary: "
    "check it, and confirm again."
)


class LaunchForm(FormModel):
    name: str = Field(title="Name", description="Permanent. Letters, digits, spaces and . - _")
    start: dt.date = Field(title="First day")
    days: int | None = Field(None, title="Days", description="The length of the campaign.")
    type: TestType = Field("hold-back", title="In the test locations, the channel")
    channel: str | None = Field(
        None, title="Channel", description="As named in the spend data.", max_length=200
    )
    metric: str | None = Field(None, title="Metric", description="What the verdict is on.")
    alternative: Alternative | None = Field(
        None, title="Alternative", description="A one-sided test detects a smaller effect."
    )
    cooldown: int = Field(
        0, title="Cooldown", description="Days after the end that count to the return."
    )
    method: EstimatorName = Field(
        "weighted", title="Method", description="How the control predicts the test group."
    )
    group_by: str | None = Field(
        None, title="Media is bought by", description="Each group must be in one arm."
    )
    force: bool = Field(False, title="I accept this risk")


@dataclass(frozen=True)
class _LaunchPages:
    design_id: str
    pages: Pages
    store: Store

    def prepare_launch(self, fields: LaunchForm) -> "PreparedLaunch":
        from geoab_tasks.experiments.launch import LaunchRequest, prepare_launch

        options = fields.model_dump(exclude={"type", "cooldown"})
        request = LaunchRequest(**options, test_type=fields.type, cooldown_days=fields.cooldown)
        return prepare_launch(
            request,
            self.design_id,
            self.pages.market,
            today=self.pages.today,
            store=self.store,
            warehouse=open_warehouse(),
        )

    def render_form(self, form: Form[LaunchForm], status_code: int) -> Response:
        """Fill each blank field that has a default from the design."""
        from geoab_tasks.experiments.launch import read_launch_choices
        from geoab_tasks.geo.data.locations import list_groupings
        from geoab_tasks.geo.pipeline.launched import read_experiments

        market = self.pages.market
        with self.store.connect() as connection:
            design = require_design(connection, market.name, self.design_id)
            experiments = read_experiments(connection, market.name)
        choices = read_launch_choices(market, store=self.store, warehouse=open_warehouse())
        start = propose_start(
            design, market, experiments, today=self.pages.today, period_days=choices.period_days
        )
        defaults = {
            "start": start,
            "days": design.split.duration_days,
            "metric": design.split.metric,
        }
        filled_form = Form(LaunchForm, defaults | dict(form.values))
        filled_form.errors = form.errors
        return self.pages.render(
            "actions/launch.html",
            status_code=status_code,
            form=filled_form,
            design=design,
            metrics=list(dict.fromkeys([design.split.metric, *choices.metrics])),
            groupings=list_groupings(choices.locations),
            is_weekly=choices.period_days == 7,
        )

    def render_summary(
        self, form: Form[LaunchForm], launch: "PreparedLaunch", status_code: int
    ) -> Response:
        from geoab_tasks.experiments.reporting.commands import EFFECT_NAMES, list_plan_caveats

        options = LaunchForm.model_fields.keys() - {"force"}
        return self.pages.render(
            "actions/launch_summary.html",
            status_code=status_code,
            form=form,
            options={name: value for name, value in form.values.items() if name in options},
            launch=launch,
            caveats=[*list_plan_caveats(launch.experiment), *launch.caveats],
            effect_names=EFFECT_NAMES,
            today=self.pages.today,
        )


LaunchPages = Annotated[_LaunchPages, Depends(_LaunchPages)]


@router.get("")
def show_launch_form(request: Request, launch_pages: LaunchPages) -> Response:
    return launch_pages.render_form(Form(LaunchForm, request.query_params), 200)


@router.get("/summary")
def show_launch_summary(request: Request, launch_pages: LaunchPages) -> Response:
    form = Form(LaunchForm, request.query_params)
    if not (fields := form.parse()):
        return launch_pages.render_form(form, 422)
    try:
        launch = launch_pages.prepare_launch(fields)
    except GeoabError as error:
        return launch_pages.render_form(form, record_error(form, error))
    return launch_pages.render_summary(form, launch, 200)


@router.post("")
def confirm_launch(
    values: SubmittedValues, launch_pages: LaunchPages, pages: Pages, store: Store
) -> Response:
    """Prepare the launch again, and register it only if it has the summary's digest."""
    from geoab_tasks.experiments.launch import is_registered, register_launch

    form, digest = Form(LaunchForm, values), str(values.get("digest"))
    if not (fields := form.parse()):
        return launch_pages.render_form(form, 422)
    launch = None
    try:
        launch = launch_pages.prepare_launch(fields)
        if launch.digest != digest:
            form = Form(LaunchForm, dict(form.values) | {"force": None})  # it was for another risk
            form.add_error(_CHANGED_MESSAGE)
            return launch_pages.render_summary(form, launch, 409)
        register_launch(
            store, pages.market.name, launch, force=fields.force, author=pages.authorizer.author
        )
    except GeoabError as error:
        if not is_registered(store, pages.market.name, fields.name, digest):
            status_code = record_error(form, error)
            if launch and status_code == 422:
                return launch_pages.render_summary(form, launch, status_code)
            return launch_pages.render_form(form, status_code)
    return pages.redirect("experiments", fields.name)
