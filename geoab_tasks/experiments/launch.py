"""Reassesses a split for the test's actual dates, and registers it as an experiment."""

import datetime as dt
import hashlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter
from sqlalchemy import Connection, Engine

from geoab_tasks.choices import Alternative, EstimatorName, TestType
from geoab_tasks.config import Market
from geoab_tasks.config.design import MAX_TEST_DAYS
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.arms import Arms, read_arms, read_starts
from geoab_tasks.experiments.designs import StoredDesign, read_design
from geoab_tasks.experiments.groups import find_exposed_starts, require_whole_groups
from geoab_tasks.experiments.metrics import FIRST_ORDERS, get_metric_definition
from geoab_tasks.experiments.schedule import resolve_starts, validate_schedule
from geoab_tasks.experiments.testability import reassess_split
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.invalid_rows import find_invalid_row_rises
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.geo.data.screening.revenue import estimate_revenue_cap
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.experiment import MAX_HISTORY_DAYS, Experiment, list_treated_periods
from geoab_tasks.geo.pipeline.extraction import (
    filter_known_locations_and_days,
    list_metrics,
    read_locations,
    read_orders,
)
from geoab_tasks.geo.pipeline.launched import find_segments_as_of, read_experiments
from geoab_tasks.warehouse.databases import Warehouse
from geoab_tasks.warehouse.sources import open_sources
from geoab_tasks.window import Window

NO_GROUPING = "location_id"  # as --group-by, overrides the design's or the config's
_NAME_PATTERN = re.compile(r"\w[\w .-]{0,63}(?<! )")


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    """The options of `geoab experiment launch`. None takes the design's value."""

    name: str
    start: dt.date | None = None  # None takes the earliest start in the arms or starts file
    starts_file: Path | None = None
    days: int | None = None
    metric: str | None = None
    alternative: Alternative | None = None
    group_by: str | None = None
    cooldown_days: int = 0
    channel: str | None = None
    test_type: TestType = "hold-back"
    method: EstimatorName = "weighted"
    force: bool = False
    author: str | None = None


@dataclass(frozen=True, eq=False)
class PreparedLaunch:
    """What a launch freezes, and what its user must know before that."""

    experiment: Experiment  # with `forced_despite` if it needs `force`
    arms: pd.DataFrame  # as from `registry.read_arm_locations`
    designed: Split  # before the request's options and the reassessment
    caveats: tuple[str, ...]  # with locations by name

    @property
    def digest(self) -> str:
        return _compute_digest(self.experiment, self.arms)


@dataclass(frozen=True, eq=False)
class LaunchChoices:
    """The values that a market's data allows."""

    metrics: tuple[str, ...]
    locations: pd.DataFrame  # with the groupings; empty unless the market has locations
    period_days: int
    has_user_ids: bool


def read_launch_choices(market: Market, *, store: Engine, warehouse: Warehouse) -> LaunchChoices:
    with open_sources(market, store=store, warehouse=warehouse) as sources:
        relation = sources.require("orders", "daily_orders")
        return LaunchChoices(
            metrics=list_metrics(sources, market),
            locations=read_locations(sources, pd.DataFrame(columns=["location_id"])),
            period_days=relation.period_days,
            has_user_ids="user_id" in relation.columns,
        )


def launch_experiment(
    request: LaunchRequest,
    arms: str | Path | Split,
    market: Market,
    *,
    today: dt.date,
    store: Engine,
    warehouse: Warehouse,
) -> PreparedLaunch:
    """Call `prepare_launch`, then `register_launch`."""
    launch = prepare_launch(request, arms, market, today=today, store=store, warehouse=warehouse)
    register_launch(store, market.name, launch, force=request.force, author=request.author)
    return launch


def register_launch(
    store: Engine, market: str, launch: PreparedLaunch, *, force: bool, author: str | None
) -> None:
    """Freeze `launch`. Raises DataError if it is not testable, unless `force` is set."""
    experiment = launch.experiment
    if experiment.forced_despite and not force:
        raise DataError(
            f"This split is not testable from {experiment.start}. {experiment.forced_despite} "
            "To launch it anyway, set --force; its reports will say so."
        )
    registry.register_experiment(store, market, experiment, launch.arms, author)


def is_registered(store: Engine, market: str, name: str, digest: str) -> bool:
    """Whether the experiment `name` exists, and was frozen from a launch with this digest."""
    with store.connect() as connection:
        return any(
            _compute_digest(experiment, registry.read_arm_locations(connection, market, name))
            == digest
            for experiment in read_experiments(connection, market)
            if experiment.name == name
        )


def prepare_launch(
    request: LaunchRequest,
    arms: str | Path | Split,
    market: Market,
    *,
    today: dt.date,
    store: Engine,
    warehouse: Warehouse,
) -> PreparedLaunch:
    """Work out the launch of `arms`: a design's id, an arms file or an external split.

    It writes nothing. Raises DataError if the request is invalid, and ConflictError if another
    experiment prevents it.
    """
    choices = read_launch_choices(market, store=store, warehouse=warehouse)
    with store.connect() as connection:
        design = _load_design(connection, market, request, arms, choices.locations)
        others = read_experiments(connection, market.name)
        experiment = _build_experiment(request, design, market, others, choices.period_days)
        segments_as_of = find_segments_as_of(connection, market.name, experiment.start)
    registry.require_unused_name(experiment.name, others)
    _require_known_metric(experiment.split.metric, choices.metrics, market)

    # Only whole days from before the start, so that an old test cannot see its own outcome.
    window = Window.from_as_of(min(experiment.start, today), market.timezone)
    history_days = max((window.date - experiment.history_start).days, 0)
    with open_sources(market, store=store, warehouse=warehouse) as sources:
        orders, _ = read_orders(sources, window, history_days, [experiment.split.metric])
        locations = read_locations(sources, orders).drop_duplicates("location_id")
    _require_known_locations(experiment.split, locations, market)
    validate_schedule(experiment, orders["date"])
    require_whole_groups(experiment, locations)
    experiment = replace(experiment, exposed_starts=find_exposed_starts(experiment, locations))
    registry.reject_conflicts(experiment, others)
    daily = filter_known_locations_and_days(orders, locations)

    split, untestable_reason, caveats = reassess_split(experiment, daily, locations)
    rises = find_invalid_row_rises(
        orders,
        locations["location_id"],
        split=split,
        uses_revenue=experiment.split.metric == "revenue",
        exclude_dates=experiment.split.exclude_dates,
        period_days=experiment.period_days,
    )
    reasons = [rise.message for rise in rises] or [untestable_reason or ""]
    reasons += _list_design_objections(design.stored, experiment.start)
    # A customer who is in a segment has had their first order.
    has_segments = choices.has_user_ids and experiment.metric_definition != FIRST_ORDERS
    experiment = replace(
        experiment,
        split=replace(split, revenue_cap=_estimate_revenue_cap(daily, split)),
        forced_despite=" ".join(filter(None, reasons)) or None,
        segments_as_of=segments_as_of if has_segments else None,
    )
    arm_rows = _build_arm_rows(experiment, locations)
    return PreparedLaunch(experiment, arm_rows, design.arms.split, (*design.arms.notes, *caveats))


@dataclass(frozen=True)
class _SourceDesign:
    arms: Arms
    stored: StoredDesign | None = None


def _load_design(
    connection: Connection,
    market: Market,
    request: LaunchRequest,
    source: str | Path | Split,
    locations: pd.DataFrame,
) -> _SourceDesign:
    if isinstance(source, str):
        stored = read_design(connection, market.name, source)
        arms = Arms(stored.split)
        if request.starts_file:
            arms = read_starts(request.starts_file, arms.split, locations, request.group_by)
        return _SourceDesign(arms, stored)
    group_by = request.group_by or market.geo.group_by
    arms = Arms(source) if isinstance(source, Split) else read_arms(source, locations, group_by)
    plan = market.geo.model_dump(
        include={"duration_days", "metric", "alpha", "power", "alternative"}
    )
    split = replace(arms.split, group_by=arms.split.group_by or group_by, **plan)
    return _SourceDesign(replace(arms, split=split))


def _build_experiment(
    request: LaunchRequest,
    design: _SourceDesign,
    market: Market,
    others: list[Experiment],
    period_days: int,
) -> Experiment:
    if not _NAME_PATTERN.fullmatch(request.name):
        raise DataError(
            f"The name {request.name!r} is invalid. Use up to 64 letters, digits, spaces and "
            ". - _, and begin with a letter or digit."
        )
    designed = design.arms.split
    days = designed.duration_days if request.days is None else request.days
    if days < 1 or request.cooldown_days < 0 or days + request.cooldown_days > MAX_TEST_DAYS:
        raise DataError(
            f"--days is {days} and --cooldown is {request.cooldown_days}, but a test takes at "
            f"least 1 day, and at most {MAX_TEST_DAYS} with its cooldown, which cannot be negative."
        )
    if (
        request.test_type == "go-dark"
        and designed.alternative == "greater"
        and not request.alternative
    ):
        raise DataError(
            "The default alternative is greater, which can only show a rise, but switching off a "
            "channel that works causes a fall. Set --alternative to less or two-sided, or to "
            "greater if you do expect a rise."
        )
    start, starts = resolve_starts(designed.test_locations, design.arms.starts, request.start)
    group_by = request.group_by or designed.group_by
    split = replace(
        designed,
        duration_days=days,
        metric=request.metric or designed.metric,
        alternative=request.alternative or designed.alternative,
        group_by=None if group_by == NO_GROUPING else group_by,
        exclude_dates=tuple(sorted({*designed.exclude_dates, *market.geo.exclude_dates})),
        treated=list_treated_periods(start, others),
    )
    return Experiment(
        request.name,
        split,
        start,
        cooldown_days=request.cooldown_days,
        channel=(request.channel or "").strip() or None,
        test_type=request.test_type,
        method=request.method,
        history_days=min(market.geo.history_days, MAX_HISTORY_DAYS),
        design_id=design.stored.design_id if design.stored else None,
        starts=starts,
        period_days=period_days,
        metric_definition=get_metric_definition(market, split.metric),
    )


def _require_known_metric(metric: str, metrics: tuple[str, ...], market: Market) -> None:
    if metric == "revenue" and metric not in metrics:
        raise DataError("The orders have no amounts, so revenue cannot be the metric.")
    if metric not in metrics:
        raise DataError(
            f"The test has an {describe_unknown_name('metric', metric, metrics)} "
            f"Named metrics are defined in [markets.{market.name}.metrics]."
        )


def _require_known_locations(split: Split, locations: pd.DataFrame, market: Market) -> None:
    if unknown_ids := set(split.locations) - set(locations["location_id"]):
        raise DataError(
            f"{len(unknown_ids):,} of the split's locations are not among the locations of "
            f"{market.name}: {format_list(unknown_ids)}. Its ids look like "
            f"{format_list(locations['location_id'].dropna().sort_values().head(3))}."
        )


def _estimate_revenue_cap(daily: pd.DataFrame, split: Split) -> float | None:
    """None if the history has no revenue; a readout then takes the cap from its own history."""
    if not daily["revenue"].any():
        return None
    panel = build_panel(daily, "revenue", split.locations)
    assert panel.order_counts is not None
    return estimate_revenue_cap(panel.values, panel.order_counts) or None


def _list_design_objections(design: StoredDesign | None, start: dt.date) -> list[str]:
    if design is None:
        return []
    objections = [design.withdrawal_notice] if design.withdrawal_notice else []
    if start < design.as_of:
        objections.append(
            f"It was designed on the days up to {design.as_of}, which include the test's own, "
            "so its lift is biased towards zero."
        )
    return objections


def _build_arm_rows(experiment: Experiment, locations: pd.DataFrame) -> pd.DataFrame:
    arms = experiment.split.to_frame().query("arm != 'excluded'")[["location_id", "arm", "cell"]]
    arms = arms.merge(locations[["location_id", "name", "latitude", "longitude"]])
    starts = arms["location_id"].map(experiment.get_start).where(arms["arm"] == "test")
    return arms.assign(start_date=starts)


def _compute_digest(experiment: Experiment, arms: pd.DataFrame) -> str:
    """Hash what a launch freezes. Floats are rounded: two processes may differ in the last bits."""
    launched = replace(experiment, amendments=(), stopped_on=None, is_cancelled=False)
    document = json.loads(
        TypeAdapter(Experiment).dump_json(launched), parse_float=lambda text: f"{float(text):.7g}"
    )
    locations = arms.set_index("location_id").sort_index()[["name", "latitude", "longitude"]]
    text = json.dumps(document, sort_keys=True) + locations.to_csv(float_format="%.7g")
    return hashlib.sha256(text.encode()).hexdigest()
