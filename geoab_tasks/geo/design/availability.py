"""When and where a new test can run, given the experiments that are launched."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from geoab_tasks.config.design import DesignSettings
from geoab_tasks.geo.data.locations import index_groups
from geoab_tasks.geo.data.periods import infer_period_days, require_period_start
from geoab_tasks.geo.data.split import Treated
from geoab_tasks.geo.design.experiment import DAY, Experiment, list_treated_periods
from geoab_tasks.geo.design.groups import list_group_members

# With less than this unreserved, a test beside the live ones would not represent the market.
MIN_FREE_SHARE = 1 / 3
MIN_FREE_LOCATIONS = 10
MIN_FREE_GROUPS = 4


@dataclass(frozen=True)
class Availability:
    start: dt.date
    reserved_locations: dict[str, str]  # the reason, by location id
    treated: tuple[Treated, ...]
    is_postponed: bool = False  # whether `start` waits for launched experiments


def find_availability(
    experiments: Sequence[Experiment],
    daily: pd.DataFrame,
    locations: pd.DataFrame,
    settings: DesignSettings,
    today: dt.date,
) -> Availability:
    """Plan beside the live tests if they leave enough of the market, else after them.

    With weekly rows the start is a week's first day. Raises DataError if `settings.start` is not.
    """
    period_days = infer_period_days(daily["date"])
    row_date = daily["date"].max().date() if len(daily) else today
    if settings.start and settings.start >= today:
        require_period_start(settings.start, "geo.start", row_date, period_days)

    def round_up_to_period(day: dt.date) -> dt.date:
        return day + (row_date - day).days % period_days * DAY

    orders = daily.groupby("location_id")["orders"].sum()
    group_names = index_groups(locations, settings.group_by) if settings.group_by else None
    start = first_start = round_up_to_period(max(settings.start or today, today))
    while True:
        end = start + (settings.duration_days - 1) * DAY
        live = [experiment for experiment in experiments if experiment.overlaps(start, end)]
        reserved = _reserve_locations(live, group_names)
        if not reserved or _has_enough_free_locations(orders, group_names, set(reserved), settings):
            treated = list_treated_periods(today, experiments)
            return Availability(start, reserved, treated, is_postponed=start > first_start)
        start = round_up_to_period(min(experiment.final_day for experiment in live) + DAY)


def _reserve_locations(live: Sequence[Experiment], group_names: pd.Series | None) -> dict[str, str]:
    """Buying a group would treat its reserved members, so it is reserved as a whole."""
    reserved: dict[str, str] = {}
    for experiment in live:
        reason = f"in the experiment {experiment.name} until {experiment.final_day}"
        location_ids = (*experiment.split.locations, *experiment.exposed_starts)
        if group_names is not None:
            member_ids = list_group_members(group_names, location_ids)
            reserved = dict.fromkeys(member_ids, f"part of its group is {reason}") | reserved
        reserved |= dict.fromkeys(location_ids, reason)
    return reserved


def _has_enough_free_locations(
    orders: pd.Series,
    group_names: pd.Series | None,
    reserved_ids: set[str],
    settings: DesignSettings,
) -> bool:
    free = orders[~orders.index.isin([*reserved_ids, *settings.exclude])]
    is_enough = len(free) >= MIN_FREE_LOCATIONS and free.sum() >= MIN_FREE_SHARE * orders.sum()
    if group_names is not None:
        is_enough &= group_names[group_names.index.isin(free.index)].nunique() >= MIN_FREE_GROUPS
    forced_ids = [*settings.force_test, *settings.force_control]
    return bool(is_enough and reserved_ids.isdisjoint(forced_ids))
