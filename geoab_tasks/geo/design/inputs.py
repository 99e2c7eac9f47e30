"""Validates a design's data, excludes unusable locations, and builds arrays of the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.arrays import Floats, Ints, Mask
from geoab_tasks.geo.data.history import select_history
from geoab_tasks.geo.data.locations import (
    NO_COORDINATES_REASON,
    has_enough_coordinates,
    index_groups,
    index_locations,
    select_points,
)
from geoab_tasks.geo.data.panel import Panel, build_membership_mask, build_panel, require_columns
from geoab_tasks.geo.data.periods import count_rows, require_period_start, require_whole_periods
from geoab_tasks.geo.data.screening import screen_timeline
from geoab_tasks.geo.data.timeline import Timeline, build_timeline
from geoab_tasks.geo.design.balance import classify_sizes
from geoab_tasks.geo.design.geography import build_geographic_factors
from geoab_tasks.geo.design.groups import Groups, build_groups
from geoab_tasks.geo.design.options import DesignOptions

INACTIVE_DAYS = 28  # without sales at the end of the history, after which a location is excluded


@dataclass(frozen=True, eq=False)
class DesignInputs:
    """Arrays have one row per usable location, in the order of `timeline.location_ids`."""

    daily: pd.DataFrame
    options: DesignOptions
    timeline: Timeline  # not screened
    points: Floats | None  # (locations, 3) unit vectors; None for a design without coordinates
    shares: Floats  # of the whole market, which includes the excluded locations
    size_shares: Floats  # (locations, 3): the share, in the column of the location's size class
    market_size_mix: Floats  # (3,), of the whole market
    segment_volumes: Floats  # (locations, segments); may have no columns
    excluded: dict[str, str]  # the reason, by location id
    wait_days: int  # between the history and the planned start
    groups: Groups | None = None  # of `options.group_by`
    _histories: dict[str, Panel] = field(default_factory=dict)  # by metric

    def replace_constraints(self, options: DesignOptions) -> Self:
        """Return a copy that shares the screening. `options` must select the same history."""
        inputs = replace(self, options=options)
        vars(inputs)["screened_timeline"] = self.screened_timeline
        return inputs

    def get_history(self, metric: str) -> Panel:
        """Return the untreated rows of `metric` for the whole market. They are pivoted once."""
        if metric not in self._histories:
            self._histories[metric] = _build_history(self.daily, metric, self.options)
        return self._histories[metric]

    @cached_property
    def screened_timeline(self) -> Timeline:
        """Computed on demand: screening is slow, and the geographic stages do not need it."""
        return screen_timeline(self.timeline).timeline

    @cached_property
    def geographic_factors(self) -> Floats | None:
        """Shared by all of a design's searches; None without coordinates."""
        return None if self.points is None else build_geographic_factors(self.points, self.shares)

    @cached_property
    def is_forced_test(self) -> Mask:
        """Forcing a location into the test forces the rest of its group too."""
        is_forced = build_membership_mask(self.timeline.location_ids, self.options.force_test)
        return self.groups.expand_mask(is_forced) if self.groups else is_forced

    @cached_property
    def is_forced_control(self) -> Mask:
        return build_membership_mask(self.timeline.location_ids, self.options.force_control)

    @cached_property
    def target_labels(self) -> Ints:
        """(locations,): from 0, the target in an ad platform: the location or its group."""
        return self.groups.labels if self.groups else np.arange(len(self.shares))

    @cached_property
    def target_counts(self) -> Floats:
        """(locations,): 1 for the first location of each target, else 0."""
        return np.asarray(~pd.Index(self.target_labels).duplicated(), dtype=float)

    def select_treated_points(self, is_test: Mask) -> Floats:
        """Return the points that the test arm's ads reach, excluded members of its groups too."""
        assert self.points is not None
        return self.groups.select_member_points(is_test) if self.groups else self.points[is_test]


def build_design_inputs(
    daily: pd.DataFrame,
    locations: pd.DataFrame | None,
    segment_mix: pd.DataFrame | None,
    options: DesignOptions,
) -> DesignInputs:
    """The frames are as for `design_split`. Raise DataError if they cannot give a split."""
    panel = _build_history(daily, options.metric, options)
    require_whole_periods(options.duration_days, "duration_days", panel.period_days)
    require_period_start(
        options.start or panel.next_day, "start", panel.next_day, panel.period_days
    )
    if locations is None:
        locations = pd.DataFrame({"location_id": panel.location_ids})
    locations, all_columns = index_locations(locations), locations
    group_names = index_groups(all_columns, options.group_by) if options.group_by else None
    excluded = _find_exclusions(panel, locations, group_names, options)
    usable_panel = panel.select_locations(set(panel.location_ids) - set(excluded))
    if has_coordinates := has_enough_coordinates(usable_panel, locations):
        excluded = _find_exclusions(
            panel, locations, group_names, options, require_coordinates=True
        )
    else:
        _reject_spatial_options(options)
    is_usable = ~build_membership_mask(panel.location_ids, excluded)
    usable_ids = [location_id for location_id in panel.location_ids if location_id not in excluded]
    if len(usable_ids) <= options.cells:
        raise DataError(
            f"A split needs {options.cells + 1} usable locations, and there are {len(usable_ids)}. "
            f"Reasons for excluding the others: {format_list(set(excluded.values())) or 'none'}."
        )
    groups = (
        None if group_names is None else build_groups(group_names, locations, usable_ids, options)
    )
    size_shares, first_day = classify_sizes(panel.shares), panel.next_day
    return DesignInputs(
        daily=daily,
        options=options,
        timeline=build_timeline(panel.select_locations(usable_ids), first_day),
        points=select_points(locations, usable_ids) if has_coordinates else None,
        shares=panel.shares[is_usable],
        size_shares=size_shares[is_usable],
        market_size_mix=size_shares.sum(axis=0),
        segment_volumes=_pivot_segment_mix(segment_mix, usable_ids),
        excluded=excluded,
        wait_days=((options.start or first_day) - first_day).days,
        groups=groups,
        _histories={options.metric: panel},
    )


def _build_history(daily: pd.DataFrame, metric: str, options: DesignOptions) -> Panel:
    panel = build_panel(daily, metric)
    return select_history(panel, options.start, options.exclude_dates, options.treated)


def _reject_spatial_options(options: DesignOptions) -> None:
    for name in ("min_separation_km", "k"):
        if value := getattr(options, name):
            raise DataError(
                f"{name} = {value:g} needs coordinates, and {NO_COORDINATES_REASON}. "
                f"Add latitude and longitude to the locations, or remove {name}."
            )


def _find_exclusions(
    panel: Panel,
    locations: pd.DataFrame,
    group_names: pd.Series | None,
    options: DesignOptions,
    *,
    require_coordinates: bool = False,
) -> dict[str, str]:
    """Return the reason by location id. A later reason overrides an earlier one."""
    panel_ids = pd.Index(panel.location_ids)
    known_ids = set(locations.index.union(panel_ids))
    forced_ids = {*options.force_test, *options.force_control}
    if unknown_ids := {*forced_ids, *options.exclude} - known_ids:
        raise DataError(
            f"force_test, force_control or exclude has unknown ids: {format_list(unknown_ids)}."
        )
    recent_values = panel.values[-count_rows(INACTIVE_DAYS, panel.period_days) :]
    inactive_ids = set(panel_ids[recent_values.sum(axis=0) <= 0])
    ungrouped_ids = () if group_names is None else group_names.index[group_names.isna()]
    ids_with_sales = set(panel_ids[panel.values.any(axis=0)])
    ids_by_reason: dict[str, Iterable[str]] = {
        f"no {options.metric} in the last {INACTIVE_DAYS} days": inactive_ids - forced_ids,
        f"no {options.metric} in the history that was read": known_ids - ids_with_sales,
        "no coordinates": locations.index[locations.isna().any(axis=1) & require_coordinates],
        f"its {options.group_by} is blank": ungrouped_ids,  # it may lie in any test group
        "not among the locations": panel_ids.difference(locations.index),
        "ads cannot be steered to it": locations.index[~locations["steerable"]],
    }
    excluded = {location_id: reason for reason, ids in ids_by_reason.items() for location_id in ids}
    excluded |= options.reasons_by_excluded_id
    if conflicts := [f"{key} ({excluded[key]})" for key in forced_ids.intersection(excluded)]:
        raise DataError(f"These forced locations cannot be in an arm: {format_list(conflicts)}.")
    return excluded


def _pivot_segment_mix(segment_mix: pd.DataFrame | None, location_ids: list[str]) -> Floats:
    if segment_mix is None or segment_mix.empty:
        return np.zeros((len(location_ids), 0))
    require_columns(segment_mix, "segment_mix", ["location_id", "segment_id", "volume"])
    volumes = pd.to_numeric(segment_mix["volume"], errors="coerce").astype(float)
    if not volumes.between(0, np.inf, inclusive="left").all():
        raise DataError("Each volume in segment_mix must be a number, zero or more.")
    keys = [segment_mix["location_id"].astype(str), segment_mix["segment_id"].astype(str)]
    table = volumes.groupby(keys).sum().unstack(fill_value=0).reindex(location_ids, fill_value=0)
    return np.asarray(table.loc[:, table.sum() > 0], dtype=float)
