"""Amends an experiment: the form, the review of its effects, and the confirmation."""

import datetime as dt
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field, model_validator
from starlette.datastructures import ImmutableMultiDict

from geoab_tasks.errors import DataError
from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.actions.errors import record_error
from geoab_tasks.orchestration.ui.dependencies import require_experiment
from geoab_tasks.orchestration.ui.forms import Form, FormModel, Reason, SubmittedValues
from geoab_tasks.orchestration.ui.pages import Pages, Store
from geoab_tasks.warehouse.statements import load_sql

if TYPE_CHECKING:
    from geoab_tasks.geo.design.experiment import Amendment, Experiment

router = APIRouter(
    prefix="/experiments/{name}/amend", dependencies=[require_permission("readout", "PUT")]
)


class ExclusionsForm(FormModel):
    """`exclude` has the CLI's values. The other fields select more, for one range of days."""

    exclude: list[str] = Field([], title="Exclude days")
    locations: list[str] = Field([], title="Locations")
    first_day: dt.date | None = Field(None, title="From")
    last_day: dt.date | None = Field(None, title="To", description="This day is excluded too.")

    @model_validator(mode="after")
    def _require_whole_selection(self) -> Self:
        selection = (self.locations, self.first_day, self.last_day)
        if any(selection) and not all(selection):
            raise ValueError("To exclude days, set “From” and “To”, and select the locations.")
        return self

    def list_arguments(self) -> list[str]:
        """Return `exclude` with the selection, without duplicates."""
        selected = (f"{key}:{self.first_day}:{self.last_day}" for key in self.locations)
        return list(dict.fromkeys([*self.exclude, *selected]))


class AmendmentForm(ExclusionsForm):
    extend_days: int | None = Field(None, title="Days to add")
    accept: list[str] = Field([], title="Accept a finding")
    reason: Reason = Field(
        description="It is kept permanently with your name, and shown in every report."
    )
    number: int = Field(title="Amendment number", ge=1)
    seen_through: dt.date | None = Field(None, title="Last day read at the review")

    def build_amendment(self, author: str) -> "Amendment":
        from geoab_tasks.experiments.amendments import parse_exclusion
        from geoab_tasks.geo.design.experiment import Amendment

        return Amendment(
            reason=self.reason,
            author=author,
            exclusions=tuple(map(parse_exclusion, self.list_arguments())),
            extend_days=self.extend_days or 0,
            accepted_codes=tuple(self.accept),
            seen_through=self.seen_through,
        )


@dataclass(frozen=True)
class _AmendmentPages:
    name: str
    pages: Pages
    store: Store

    def render_form(self, form: Form[AmendmentForm], status_code: int) -> Response:
        from geoab_tasks.experiments.amendments import parse_exclusion
        from geoab_tasks.experiments.analysis.blocking_codes import IS_EXCLUDABLE

        market, exclusions = self.pages.market.name, []
        for argument in dict.fromkeys(form.values.getlist("exclude")):
            try:
                exclusions.append(parse_exclusion(argument))
            except DataError as error:
                status_code = record_error(form, error)
        with self.store.connect() as connection:
            experiment = require_experiment(connection, market, self.name)
            keys = {"market": market, "name": self.name}
            findings = connection.execute(load_sql("experiments/blocking_codes"), keys)
            messages_by_code = {row.code: row.message for row in findings}
        # An outdated number stays until its conflict has been shown.
        number = None if status_code == 409 else form.values.get("number")
        return self._render(
            "actions/amend.html",
            experiment,
            status_code=status_code,
            form=form,
            number=number or len(experiment.amendments) + 1,
            exclusions=exclusions,
            messages_by_code=dict.fromkeys(form.values.getlist("accept"), "") | messages_by_code,
            blocking_codes=IS_EXCLUDABLE,
        )

    def render_review(self, form: Form[AmendmentForm], amended: "Experiment") -> Response:
        from geoab_tasks.experiments.reporting.commands import list_amendment_effects

        effects = list_amendment_effects(amended)
        return self._render("actions/amend_review.html", amended, form=form, effects=effects)

    def _render(
        self, template: str, experiment: "Experiment", status_code: int = 200, **context: object
    ) -> Response:
        from geoab_tasks.experiments.amendments import group_exclusions
        from geoab_tasks.experiments.registry import read_arm_locations
        from geoab_tasks.experiments.reporting.commands import describe_amendment
        from geoab_tasks.geo.data.split import ALL_LOCATIONS

        with self.store.connect() as connection:
            arms = read_arm_locations(connection, self.pages.market.name, self.name)
        names = dict(zip(arms["location_id"], arms["name"], strict=True))
        return self.pages.render(
            template,
            status_code=status_code,
            experiment=experiment,
            arms=arms,
            location_names=names | {ALL_LOCATIONS: "All locations"},
            group_exclusions=group_exclusions,
            describe_amendment=describe_amendment,
            **context,
        )


AmendmentPages = Annotated[_AmendmentPages, Depends(_AmendmentPages)]


@router.get("")
def show_amendment_form(
    name: str, request: Request, amendment_pages: AmendmentPages, pages: Pages, store: Store
) -> Response:
    """`diagnostic` in the query stands for the exclusions of a finding with many locations."""
    from geoab_tasks.experiments.amendments import format_exclusion
    from geoab_tasks.geo.data.split import Exclusion

    if not (key := request.query_params.get("diagnostic")):
        return amendment_pages.render_form(Form(AmendmentForm, request.query_params), 200)
    with store.connect() as connection:
        values = {"market": pages.market.name, "name": name, "key": key}
        rows = connection.execute(load_sql("experiments/blocking_locations"), values)
        items = [("exclude", format_exclusion(Exclusion(*row))) for row in rows]
    form = Form(AmendmentForm, ImmutableMultiDict(items))
    if not items:
        form.add_error("The latest readout no longer has the finding of this link.")
    return amendment_pages.render_form(form, 200 if items else 409)


@router.get("/edit")
@router.get("/review")
def return_to_form(name: str, pages: Pages) -> Response:
    """Reloading Airflow's page requests its iframe's address again, without the form's values."""
    return pages.redirect("experiments", name, "amend")


@router.post("/edit")
def edit_amendment(values: SubmittedValues, amendment_pages: AmendmentPages) -> Response:
    """Show the form with the selection moved to `exclude`, so that other days can be selected."""
    form, exclusions_form = Form(AmendmentForm, values), Form(ExclusionsForm, values)
    if not (fields := exclusions_form.parse()):
        form.errors = exclusions_form.errors
        return amendment_pages.render_form(form, 422)
    items = [item for item in values.multi_items() if item[0] not in ExclusionsForm.model_fields]
    items += [("exclude", argument) for argument in fields.list_arguments()]
    return amendment_pages.render_form(Form(AmendmentForm, ImmutableMultiDict(items)), 200)


@router.post("/review")
def review_amendment(
    name: str, values: SubmittedValues, amendment_pages: AmendmentPages, pages: Pages, store: Store
) -> Response:
    from geoab_tasks.experiments.amendments import preview_amendment

    form = Form(AmendmentForm, values)
    if not (fields := form.parse()):
        return amendment_pages.render_form(form, 422)
    try:
        amendment = fields.build_amendment(pages.authorizer.author)
        with store.connect() as connection:
            amended = preview_amendment(
                connection, pages.market.name, name, amendment, number=fields.number
            )
    except DataError as error:
        return amendment_pages.render_form(form, record_error(form, error))
    return amendment_pages.render_review(form, amended)


@router.post("")
def confirm_amendment(
    name: str, values: SubmittedValues, amendment_pages: AmendmentPages, pages: Pages, store: Store
) -> Response:
    from geoab_tasks.experiments.amendments import amend_experiment

    form = Form(AmendmentForm, values)
    if not (fields := form.parse()):
        return amendment_pages.render_form(form, 422)
    try:
        amendment = fields.build_amendment(pages.authorizer.author)
        amend_experiment(store, pages.market.name, name, amendment, number=fields.number)
    except DataError as error:
        return amendment_pages.render_form(form, record_error(form, error))
    return pages.redirect("experiments", name)
