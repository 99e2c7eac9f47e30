"""Runs the steps of screening in order. Every estimator reads the timeline that results."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, list_runs
from geoab_tasks.geo.data.metrics import estimate_event_value, is_subset_of_orders
from geoab_tasks.geo.data.screening import arms, baselines, locations
from geoab_tasks.geo.data.screening.closures import find_closures
from geoab_tasks.geo.data.screening.findings import Finding, create_finding, summarize_cells
from geoab_tasks.geo.data.screening.revenue import compute_excess_revenue, estimate_revenue_cap
from geoab_tasks.geo.data.screening.state import ScreeningState
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion
from geoab_tasks.geo.data.timeline import Timeline

MIN_OPEN_DAYS = 7  # of history, for a location to have a baseline
RECENT_DAYS = 28
MAX_OPEN_SHARE_OF_CLOSED_WEEKDAY = 0.25


@dataclass(frozen=True, eq=False)
class Screening:
    timeline: Timeline
    findings: tuple[Finding, ...]
    is_broken: Mask  # (locations,): controls that are left out of the whole test window
    is_closed_weekday: Mask  # (days,): left out because that weekday is closed in most weeks
    # (days, locations): valid test-arm cells on days that were dropped for the control's sake.
    is_uncompared: Mask
    excess_revenue: Floats  # (days, locations): the revenue above the cap


def screen_timeline(
    timeline: Timeline,
    is_test: Mask | None = None,
    is_control: Mask | None = None,
    *,
    exclusions: Iterable[Exclusion] = (),
    revenue_cap: float | None = None,
    cooldown_row: int | None = None,
) -> Screening:
    """Correct what can be corrected, and report what cannot.

    A timeline without a test window needs no arms. `revenue_cap` defaults to the history's.
    From `cooldown_row` on, the test arm may have another level than before it.
    """
    no_locations = np.zeros(len(timeline.location_ids), dtype=bool)
    is_included = timeline.is_open & ~_mask_exclusions(timeline, exclusions)
    state = ScreeningState(
        timeline,
        is_test=no_locations if is_test is None else is_test,
        is_control=no_locations if is_control is None else is_control,
        order_value=1.0,
        values=timeline.values.copy(),
        is_present=np.asarray(is_included.any(axis=1)),
        is_open=is_included.copy(),
        is_typical=is_included.copy(),
    )
    if timeline.soft_launch_rows:
        state.findings.append(create_finding("soft_launch", timeline, timeline.soft_launch_rows))
    is_closed_weekday, is_traded = _screen_closures(state)
    excess_revenue = _cap_revenue(state, revenue_cap)
    if timeline.order_counts is None and timeline.metric != "orders":
        history = np.s_[: timeline.start_row]
        state.order_value = estimate_event_value(state.values[history], state.is_open[history])
    is_negative = baselines.drop_negative_baselines(state)
    baselines.screen_history(state)
    is_broken = _screen_window(state, cooldown_row) if timeline.window_rows else no_locations

    recent_rows = timeline.to_row_count(RECENT_DAYS)
    is_recent = np.isin(range(len(state.values)), range(timeline.start_row)[-recent_rows:])
    is_screened = is_included & ~state.is_typical & (is_recent & ~is_closed_weekday)[:, None]
    is_screened &= state.is_open[: timeline.start_row - recent_rows].any(axis=0)
    is_screened &= state.is_test | state.is_control
    state.findings += summarize_cells("history_screened", timeline, is_screened)
    is_uncompared = is_traded & ~is_negative & state.is_test & ~state.is_present[:, None]
    screened = replace(
        timeline,
        values=state.values,
        is_present=state.is_present,
        is_open=state.is_open,
        is_typical=state.is_typical,
        expected=state.expected,
    )
    return Screening(
        screened, tuple(state.findings), is_broken, is_closed_weekday, is_uncompared, excess_revenue
    )


def _mask_exclusions(timeline: Timeline, exclusions: Iterable[Exclusion]) -> Mask:
    is_excluded = np.zeros(timeline.values.shape, dtype=bool)
    for exclusion in exclusions:
        rows = np.s_[
            max(timeline.to_row(exclusion.start), 0) : max(timeline.to_row(exclusion.end) + 1, 0)
        ]
        if exclusion.location_id == ALL_LOCATIONS:
            is_excluded[rows] = True
        elif exclusion.location_id in timeline.location_ids:
            is_excluded[rows, timeline.location_ids.index(exclusion.location_id)] = True
    return is_excluded


def _screen_closures(state: ScreeningState) -> tuple[Mask, Mask]:
    """Leave out what did not trade. Return the closed weekdays, and the cells that did trade."""
    timeline, start = state.timeline, state.timeline.start_row
    # A loss is a sign of trade too.
    counts = np.abs(timeline.values) if timeline.order_counts is None else timeline.order_counts
    closures = find_closures(
        counts, state.is_open, start, state.is_test, state.is_control, timeline.rows_per_week
    )
    is_missing, has_orders = ~state.is_present, state.is_open & (counts > 0)
    state.drop_days(closures.is_market_closed | closures.is_test_arm_closed)
    state.is_open &= ~closures.is_closed

    weeks = state.is_present[:start].reshape(-1, timeline.rows_per_week)
    is_rare = weeks.sum(axis=0) <= MAX_OPEN_SHARE_OF_CLOSED_WEEKDAY * weeks.any(axis=1).sum()
    is_closed_weekday: Mask = (
        is_rare[np.arange(len(counts)) % timeline.rows_per_week] & ~state.is_present
    )

    has_history = state.is_open[:start].sum(axis=0) >= timeline.to_row_count(MIN_OPEN_DAYS)
    has_history &= (state.values * state.is_open)[:start].any(axis=0)
    state.is_open[start:] &= has_history
    state.is_typical &= state.is_open

    findings, is_window = state.findings, np.arange(len(counts)) >= start
    if len(
        new_columns := np.flatnonzero(state.is_test & ~has_history & counts[start:].any(axis=0))
    ):
        findings.append(create_finding("no_history", timeline, columns=new_columns))
    if len(rows := np.flatnonzero(is_closed_weekday & is_window)):
        weekdays = dict.fromkeys(
            f"{calendar.day_name[timeline.to_date(int(row)).weekday()]}s" for row in rows
        )
        findings.append(create_finding("closed_weekday", timeline, weekdays=" or ".join(weekdays)))
    is_irregular = is_window & ~is_closed_weekday
    if len(rows := np.flatnonzero(is_missing & is_irregular)):
        findings.append(create_finding("missing_days", timeline, rows, count=len(rows)))
    for code, is_closed in (
        ("market_closed", closures.is_market_closed),
        ("test_arm_closed", closures.is_test_arm_closed),
    ):
        findings += [
            create_finding(code, timeline, run) for run in list_runs(is_closed & is_irregular)
        ]
    for arm, is_member in ("test arm", state.is_test), ("control", state.is_control):
        is_closed = closures.is_closed & is_window[:, None] & is_member & has_history
        findings += summarize_cells("location_closed", timeline, is_closed, arm=arm)
    has_orders &= has_history & (closures.is_market_closed & ~closures.is_test_arm_closed)[:, None]
    return is_closed_weekday, state.is_open | has_orders


def _cap_revenue(state: ScreeningState, cap: float | None) -> Floats:
    """Return the revenue above the cap; zeros for a metric that no single order can dominate."""
    timeline, start = state.timeline, state.timeline.start_row
    if timeline.order_counts is None or (
        timeline.metric != "revenue"
        and is_subset_of_orders(timeline.values[:start], timeline.order_counts[:start])
    ):
        return np.zeros(state.values.shape)
    revenue, counts = state.values * state.is_open, timeline.order_counts * state.is_open
    cap = estimate_revenue_cap(revenue[:start], counts[:start]) if cap is None else cap
    excess = compute_excess_revenue(revenue, counts, start, ~state.is_control, cap)
    state.values -= excess
    state.order_value = max(state.observed[:start].sum() / max(counts[:start].sum(), 1), 1e-9)
    is_capped = (excess != 0) & (state.is_test | state.is_control)
    is_capped[:start] = False
    state.findings += summarize_cells("revenue_capped", timeline, is_capped)
    return excess


def _screen_window(state: ScreeningState, cooldown_row: int | None) -> Mask:
    """Return the broken controls."""
    window = state.timeline.window_rows
    test_row_count = len(window) if cooldown_row is None else cooldown_row - window.start
    baselines.fit_window_baseline(state)
    baselines.resolve_final_spans(state)
    arm_scales = arms.screen_arm_history(state)
    baselines.fit_window_baseline(state)

    locations.screen_silent_locations(state)
    baselines.drop_irregular_test_days(state)
    is_broken = locations.screen_controls(state)
    locations.screen_transfers(state)
    for phase in filter(None, (window[:test_row_count], window[test_row_count:])):
        is_explained = locations.find_test_excursions(state, phase)
        arms.screen_arm_window(state, phase, arm_scales, is_explained)
        arms.find_control_break(state, phase)
    return is_broken
