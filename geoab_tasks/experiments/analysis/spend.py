"""Estimates a test's incremental spend. Unknown spend is never taken as zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd

from geoab_tasks.diagnostics import Diagnostic, Severity
from geoab_tasks.formatting import (
    format_change,
    format_count,
    format_list,
    format_money,
    format_percent,
)
from geoab_tasks.geo.design.experiment import DAY, Experiment

BASELINE_DAYS = 28
MIN_BASELINE_DAYS = {1: 7, 7: 21}  # by the orders' period_days
MIN_LEAKED_SHARE = 0.01  # of the test group's spend, in a control that had none
# Spend per order in control over that in the test group, which is how far the lift is understated.
MAX_LEAK_INTENSITY = 0.05
MAX_CONTROL_DRIFT = 0.20  # of the control's own earlier spend
MIN_REPORTED_UNCOUNTED_SHARE = 0.005
MIN_SPEND_CHANGE = 0.02  # of the test group's usual spend; a ratio to less than this is noise


@dataclass(frozen=True)
class Spend:
    """Rows of date, location_id, channel and cost."""

    rows: pd.DataFrame
    omits_zeros: bool = False
    currency: str = ""


@dataclass(frozen=True)
class SpendChange:
    incremental: float | None
    diagnostics: tuple[Diagnostic, ...] = ()
    standard_error: float = 0.0  # of `incremental`, from estimating the usual spend
    uncounted: float | None = None  # the further change on days whose orders do not count


class _ChannelChange(NamedTuple):
    incremental: float
    uncounted: float
    usual: float = 0.0
    variance: float = 0.0  # of `usual`


class _UnknownSpendError(Exception):
    """The message names the missing spend."""


def measure_spend(
    spend: Spend,
    daily: pd.DataFrame,
    experiment: Experiment,
    location_ids: Sequence[str],
    is_counted: pd.DataFrame,
) -> SpendChange:
    """The change in spend in `location_ids`, on the location-days whose orders count.

    `is_counted` is dates by location ids, over the test and its cooldown so far. With weekly
    orders, a week's days of spend all count or all do not.
    """
    first_day = experiment.start - BASELINE_DAYS * DAY
    last_day = is_counted.index[-1] + (experiment.period_days - 1) * DAY
    calendar = pd.date_range(first_day, last_day)
    rows = spend.rows[spend.rows["date"].isin(calendar)]
    order_dates = calendar[:: experiment.period_days]
    all_ids = experiment.split.locations
    orders = _pivot_days(daily[daily["date"].isin(order_dates)], "orders", order_dates, all_ids)
    orders = orders.fillna(0.0).reindex(calendar, method="ffill")
    is_counted = is_counted.reindex(index=order_dates, columns=list(all_ids), fill_value=False)
    is_counted = is_counted.reindex(calendar, method="ffill")
    is_counted &= experiment.mask_started(calendar, all_ids)
    changes, diagnostics = [], []
    try:
        for name, channel_rows in _list_channels(rows, experiment):
            channel = _Channel(name, channel_rows, orders, is_counted, experiment, spend.currency)
            changes.append(channel.measure_change(list(location_ids), spend.omits_zeros))
            diagnostics += channel.diagnostics
    except _UnknownSpendError as error:
        message = f"No return on spend is given: {error}"
        return SpendChange(None, (Diagnostic("spend_unknown", "warning", message),))

    incremental, uncounted, usual, variance = map(sum, zip(*changes, strict=True))
    direction = -1 if experiment.test_type == "go-dark" else 1
    if direction * incremental <= MIN_SPEND_CHANGE * usual:
        message = (
            f"No return on spend is given: in a {experiment.test_type} test the test group's spend "
            f"should {'rise' if direction > 0 else 'fall'}, but it changed by "
            f"{'+' * (round(incremental) > 0)}{format_money(incremental, spend.currency, 0)}."
        )
        return SpendChange(None, (*diagnostics, Diagnostic("spend_unchanged", "warning", message)))
    is_material = uncounted / incremental > MIN_REPORTED_UNCOUNTED_SHARE
    return SpendChange(
        incremental, tuple(diagnostics), math.sqrt(variance), uncounted if is_material else None
    )


def _list_channels(rows: pd.DataFrame, experiment: Experiment) -> list[tuple[str, pd.DataFrame]]:
    name = experiment.channel
    selected = rows[rows["channel"].str.casefold() == name.casefold()] if name else rows
    if not selected["location_id"].isin(experiment.split.locations).any():
        hint = f" Its channels are {format_list(rows['channel'].unique())}." if len(rows) else ""
        of_channel = f" of {name}" if name else ""
        raise _UnknownSpendError(
            f"spend has no rows{of_channel} for these locations and days.{hint}"
        )
    return [(name, selected)] if name else list(selected.groupby("channel"))


class _Channel:
    """One channel's spend. Frames are dates by location ids, and `costs` is NaN where unknown."""

    def __init__(
        self,
        name: str,
        rows: pd.DataFrame,
        orders: pd.DataFrame,
        is_counted: pd.DataFrame,
        experiment: Experiment,
        currency: str,
    ) -> None:
        self._format_cost = partial(format_money, currency=currency, digits=0)
        self.name, self.orders, self.is_counted = name, orders, is_counted
        self.experiment, self.diagnostics = experiment, list[Diagnostic]()
        calendar = orders.index
        self.is_before = calendar < pd.Timestamp(experiment.start)
        self.is_treated = ~self.is_before & (calendar <= pd.Timestamp(experiment.end))
        self.is_loaded = calendar.isin(rows["date"])
        rows = rows.assign(blank=rows["cost"].isna() * 1.0)
        blank_counts = _pivot_days(rows, "blank", calendar, orders.columns)
        self.lacks_row = blank_counts.isna()
        self.costs = _pivot_days(rows, "cost", calendar, orders.columns).mask(blank_counts > 0)

    def measure_change(self, test_ids: list[str], omits_zeros: bool) -> _ChannelChange:
        self._require_daily_rows()
        if omits_zeros:
            self.costs = self.costs.mask(self.lacks_row.mul(self.is_loaded, axis=0), 0.0)
        is_idle = (self.costs.isna() & self.lacks_row & (self.orders == 0))[test_ids]
        # Before the start, a day without any row may just not be loaded.
        is_idle = is_idle.mul(self.is_loaded | self.is_treated, axis=0)
        costs, is_counted = self.costs[test_ids].mask(is_idle, 0.0), self.is_counted[test_ids]
        self._require_known((costs.isna() & is_counted)[self.is_treated])
        self._require_aligned_weeks(costs)
        if idle_count := (is_idle & is_counted)[self.is_treated].sum(axis=None):
            message = (
                f"{format_count(idle_count, 'location-day')} with neither orders nor a row of "
                f"{self.name} spend {'is' if idle_count == 1 else 'are'} taken as closed."
            )
            self.diagnostics.append(Diagnostic("spend_idle", "info", message))

        self._report_uncounted(costs, is_counted)

        # In the cooldown, spend without a row is back to the usual, as planned.
        is_started = self.experiment.mask_started(costs.index, costs.columns)
        is_uncounted = is_started & ~is_counted & costs.notna()
        is_counted = is_counted & costs.notna()
        uncounted = float(costs[is_uncounted].sum(axis=None))
        spent, before = float(costs[is_counted].sum(axis=None)), costs[self.is_before]
        if self.experiment.test_type == "hold-back":
            if before.sum(axis=None) <= 0:
                self._check_for_leak(spent, test_ids)
                self._check_for_early_spend(spent, test_ids)
                return _ChannelChange(spent, uncounted)
            message = (
                f"The test group had {self.name} spend before the start, so only the rise counts."
            )
            self.diagnostics.append(Diagnostic("spend_before_start", "info", message))
        before = before.dropna()
        if len(before) < (min_days := MIN_BASELINE_DAYS[self.experiment.period_days]):
            raise _UnknownSpendError(
                f"the usual {self.name} spend is unknown. It needs a row for every test location "
                f"on {min_days} of the {BASELINE_DAYS} days before the start."
            )
        trend = self._measure_control_trend(before.index, is_counted.any(axis=1))
        if trend is None:
            self._check_for_leak(spent, test_ids)
            trend = pd.Series(1.0, costs.index)
        usual = float((is_counted @ before.mean()) @ trend)
        residuals = before.sum(axis=1) - before.mean().sum() * trend[before.index]
        variance = self._estimate_variance(residuals, before.mean(), is_counted)
        uncounted -= float(((is_uncounted @ before.mean()) * trend).sum())
        return _ChannelChange(spent - usual, uncounted, usual, variance)

    def _estimate_variance(
        self, residuals: pd.Series, usual_costs: pd.Series, is_counted: pd.DataFrame
    ) -> float:
        """Of the usual spend on the counted days, from the baseline's daily `residuals`."""
        day_count = is_counted.any(axis=1).sum()
        if self.experiment.starts and usual_costs.sum() > 0:  # only a part of the group at first
            day_count = (is_counted @ usual_costs).sum() / usual_costs.sum()
        # Weekly spend is loaded as seven equal days, which are not independent.
        period_days = self.experiment.period_days
        periods = (residuals.index - pd.Timestamp(self.experiment.start)).days // period_days
        daily_variance = residuals.groupby(periods).mean().var() * period_days
        return float(daily_variance * day_count * (1 + day_count / len(residuals)))

    def _report_uncounted(self, costs: pd.DataFrame, is_counted: pd.DataFrame) -> None:
        is_started = self.experiment.mask_started(costs.index, costs.columns)
        total, uncounted = (
            float(costs.where(is_selected)[self.is_treated].sum(axis=None))
            for is_selected in (is_started, is_started & ~is_counted)
        )
        if uncounted > MIN_REPORTED_UNCOUNTED_SHARE * total > 0:
            message = (
                f"{self._format_cost(uncounted)} of the test group's {self._format_cost(total)} of "
                f"{self.name} spend is not in the return, as the sales of those days do not count."
            )
            self.diagnostics.append(Diagnostic("spend_uncounted", "info", message))

    def _require_daily_rows(self) -> None:
        dates = self.costs.index[self.is_loaded]
        if len(dates) > 1 and dates.day_of_week.nunique() == 1:
            raise _UnknownSpendError(
                f"every date of {self.name} spend is a {dates[0]:%A}, so a row may cover a week. "
                'If so, set period = "week" or "week-ending" in its source, or load it again with '
                "--period. If not, add rows of 0 for the other days."
            )

    def _require_aligned_weeks(self, costs: pd.DataFrame) -> None:
        """A week's cost is spread over its days, which moves some across a start or the end."""
        is_changed = (costs.fillna(0.0).diff().round(6).abs() > 0).any(axis=1)
        change_dates = costs.index[is_changed]
        if change_dates.day_of_week.nunique() != 1:
            return
        for start in sorted(set(map(self.experiment.get_start, costs.columns))):
            first_day = pd.Timestamp(start)
            is_same_week = (change_dates < first_day) & (change_dates > first_day - 7 * DAY)
            if is_same_week.any() and first_day in costs.index:
                raise _UnknownSpendError(
                    f"{self.name} spend changes only on a {change_dates[0]:%A}, as weekly rows do, "
                    f"so the spend from the start on {start:%A %Y-%m-%d} is unknown. Load it by "
                    f"day, or by weeks that begin on a {start:%A}."
                )
        week_start, end = change_dates[-1], pd.Timestamp(self.experiment.end)
        week_end, last_day = week_start + 6 * DAY, costs.index[-1]
        if pd.Timestamp(self.experiment.start) < week_start <= end <= last_day < week_end:
            raise _UnknownSpendError(
                f"{self.name} spend changes only on a {week_start:%A}, as weekly rows do, so the "
                f"spend up to the end on {end:%A %Y-%m-%d} is unknown. Load it by day, or wait "
                f"for a cooldown that lasts to {week_end:%Y-%m-%d}."
            )

    def _require_known(self, is_unknown: pd.DataFrame) -> None:
        cells = is_unknown.stack()
        if cells.any():
            day, location_id = cells.idxmax()
            raise _UnknownSpendError(
                f"{self.name} spend is unknown for {cells.sum():,} of the test's {len(cells):,} "
                f"location-days, such as {location_id} on {day:%Y-%m-%d}. Load it, with 0 "
                "where nothing was spent, or set readout.spend_omits_zeros if zeros have no row."
            )

    def _check_for_early_spend(self, spent: float, test_ids: list[str]) -> None:
        """Spend before a location's own start raises its baseline, which understates the lift."""
        is_pending = ~self.experiment.mask_started(self.costs.index, test_ids)
        early = self.costs[test_ids][is_pending][self.is_treated].fillna(0.0)
        if spent <= 0 or (total := early.sum(axis=None)) <= MIN_LEAKED_SHARE * spent:
            return
        severity: Severity = "blocking" if total > MAX_LEAK_INTENSITY * spent else "warning"
        message = (
            f"{self.name} spend reached these test locations before their own start: "
            f"{self._format_cost(total)}, against {self._format_cost(spent)} from the starts on."
        )
        self._report_leak(early, severity, message)

    def _check_for_leak(self, spent: float, test_ids: list[str]) -> None:
        control_ids = list(self.experiment.split.control_locations)
        costs, is_counted = self.costs[control_ids], self.is_counted[control_ids]
        rises = (costs - costs[self.is_before].mean().fillna(0.0))[is_counted][self.is_treated]
        leaks = rises.sum()
        if spent <= 0 or leaks.sum() <= MIN_LEAKED_SHARE * spent:
            return
        volumes = self.orders[self.is_counted][self.is_treated].sum()
        intensity = (
            leaks.sum() / spent * volumes[test_ids].sum() / max(volumes[control_ids].sum(), 1)
        )
        severity: Severity = "blocking" if intensity > MAX_LEAK_INTENSITY else "warning"
        message = (
            f"{self.name} spend leaked into control: {self._format_cost(leaks.sum())}, against "
            f"{self._format_cost(spent)} in the test group. Per order, control got "
            f"{format_percent(intensity, 0)} of the test group's spend."
        )
        self._report_leak(rises, severity, message)

    def _report_leak(self, rises: pd.DataFrame, severity: Severity, message: str) -> None:
        dates = rises.index[(rises > 0).any(axis=1)].date
        location_ids = tuple(rises.columns[rises.sum() > 0])
        self.diagnostics.append(
            Diagnostic("spend_leak", severity, message, location_ids, dates[0], dates[-1])
        )

    def _measure_control_trend(self, baseline: pd.Index, is_used: pd.Series) -> pd.Series | None:
        """By date, the controls' spend over its mean on `baseline`; None if they had none."""
        costs = self.costs[list(self.experiment.split.control_locations)]
        required_dates = baseline.append(costs.index[is_used & self.is_treated])
        totals = costs.loc[:, costs.loc[required_dates].notna().all()].sum(axis=1, skipna=False)
        if not totals[baseline].mean() > 0:
            return None
        trend = (totals / totals[baseline].mean()).fillna(1.0)
        change = trend[is_used & self.is_treated].mean() - 1
        if abs(change) > MAX_CONTROL_DRIFT:
            message = (
                f"Daily {self.name} spend in control changed by {format_change(change, 0)} at the "
                "start. The change in spend is measured against control, as the lift is."
            )
            self.diagnostics.append(Diagnostic("control_spend_changed", "warning", message))
        return trend


def _pivot_days(
    rows: pd.DataFrame, column: str, dates: pd.DatetimeIndex, location_ids: Sequence[str]
) -> pd.DataFrame:
    """Dates by location ids; NaN where there is no row."""
    totals = rows.groupby(["date", "location_id"])[column].sum().unstack()
    return totals.reindex(index=dates, columns=list(location_ids)).astype(float)
