"""Finds rises in unmatched orders and blank values that would bias a test on given dates."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from geoab_tasks.config.design import DEFAULT_TEST_SHARE
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion, Split

BASELINE_WEEKS = 13
RECENT_WINDOW_DAYS = (28, 7)  # before a start; the estimator's levels weight these days most
MIN_Z_SCORE = 4.0  # high, because a running test is validated every day
MAX_BIAS_OF_MDE = 0.25  # about 0.6 standard errors
ASSUMED_MDE = 0.05  # before a design exists, and for a split launched without an MDE
_OUTLIER_Z_SCORE = 3.0
_CLOSED_DAY_RATIO = 0.5

Period = tuple[dt.date, dt.date]  # first and last day, both included


@dataclass(frozen=True)
class _RowKind:
    code: str
    description: str
    unit: str
    remedy: str


_UNMATCHED = _RowKind(
    "unmatched_rise",
    "orders match no location",
    "orders",
    "Add these ids to the locations or the location map, or correct the orders.",
)
_INCOMPLETE = _RowKind(
    "incomplete_rise", "rows have no order id or order count", "rows", "Correct those rows."
)
_BLANK_AMOUNT = _RowKind("blank_amount_rise", "rows have no amount", "rows", "Correct those rows.")


def find_invalid_row_rises(
    orders: pd.DataFrame,
    known_ids: Iterable[str],
    periods: Sequence[Period] | None = None,
    *,
    split: Split | None = None,
    uses_revenue: bool = False,
    exclusions: Iterable[Exclusion] = (),
    exclude_dates: Iterable[dt.date] = (),
    period_days: int = 1,
) -> list[Diagnostic]:
    """Return a blocking diagnostic for each kind of invalid row that rose in one of `periods`.

    `orders` is from `read_orders`. A rise counts if it is beyond chance and, were it all in the
    smallest test cell, would shift the lift by over MAX_BIAS_OF_MDE of the MDE. Without `split`,
    the default test share and ASSUMED_MDE apply. `periods` defaults to the last days of `orders`.
    """
    if orders["date"].isna().all():
        return []
    to_last_day = dt.timedelta(days=period_days - 1)  # from a row's date
    last_day = orders["date"].max().date() + to_last_day
    periods = periods or [
        (last_day - dt.timedelta(days=day_count - 1), last_day) for day_count in RECENT_WINDOW_DAYS
    ]
    first_day = pd.Timestamp(min(start for start, _ in periods)) - pd.Timedelta(
        weeks=BASELINE_WEEKS
    )
    rows = orders[orders["date"] >= first_day]
    # A day without any order is left out of every estimate.
    rows = rows[rows.groupby("date")["orders"].transform("sum") > 0]
    is_counted = pd.Series(True, rows.index)
    excluded_days = [Exclusion(ALL_LOCATIONS, day, day) for day in exclude_dates]
    for exclusion in (*exclusions, *excluded_days):
        is_during = rows["date"].between(
            pd.Timestamp(exclusion.start) - to_last_day, pd.Timestamp(exclusion.end)
        )
        if exclusion.location_id == ALL_LOCATIONS:
            rows, is_counted = rows[~is_during], is_counted[~is_during]
        else:
            is_counted &= ~(is_during & (rows["location_id"] == exclusion.location_id))

    is_known = rows["location_id"].isin(set(known_ids))
    is_used = rows["location_id"].isin(split.locations) if split else is_known
    row_counts = rows["source_rows"] * is_used
    # For each kind: the invalid count, and the count that it is a part of.
    counts = {
        _UNMATCHED: (rows["orders"] * ~is_known, rows["orders"]),
        _INCOMPLETE: (rows["incomplete_rows"] * is_used, row_counts),
    }
    if uses_revenue:
        counts[_BLANK_AMOUNT] = rows["blank_amounts"] * (is_used & (rows["orders"] > 0)), row_counts

    diagnostics = []
    for kind, (invalid, total) in counts.items():
        table = rows[["date", "location_id"]].assign(
            invalid=(invalid * is_counted).astype(float), valid=(total - invalid).astype(float)
        )
        rises = (_find_rise(table, kind, period, split, to_last_day) for period in periods)
        if rise := next(filter(None, rises), None):
            diagnostics.append(rise)
    return diagnostics


def _find_rise(
    table: pd.DataFrame,
    kind: _RowKind,
    period: Period,
    split: Split | None,
    to_last_day: dt.timedelta,
) -> Diagnostic | None:
    """`table` has date, location_id, and the counts `invalid` and `valid`."""
    start, end = map(pd.Timestamp, period)
    is_test = table["location_id"].isin(split.test_locations if split else ())
    by_day = (
        table.assign(untreated=table["valid"] * ~is_test)
        .groupby("date")[["invalid", "valid", "untreated"]]
        .sum()
    )
    before = by_day.loc[start - pd.Timedelta(weeks=BASELINE_WEEKS) : start - pd.Timedelta(days=1)]
    during = by_day.loc[start:end]
    if not (during["invalid"].any() and before["valid"].any()):
        return None

    baseline, dispersion = _fit_baseline(before, start)
    # The campaign moves the valid volume, so the larger of the two predictions is used.
    expected = max(
        (_predict_invalid(baseline, during, column) for column in ("valid", "untreated")), key=sum
    )
    invalid_count, expected_count = during["invalid"].sum(), expected.sum()
    # Anscombe's transform gives a Poisson count unit variance; the baseline adds its own error.
    z_score = 2 * (np.sqrt(invalid_count + 3 / 8) - np.sqrt(expected_count + 3 / 8))
    z_score /= np.sqrt(dispersion * (1 + len(during) / len(baseline)))

    rows = table[table["date"].between(start, end)]
    excess = invalid_count - expected_count
    bias = excess / (_measure_test_volume(rows, split) + excess) if excess > 0 else 0.0
    mde = (split.mde if split else None) or ASSUMED_MDE
    if z_score < MIN_Z_SCORE or bias <= MAX_BIAS_OF_MDE * mde:
        return None

    daily_excess = during["invalid"] - expected
    dates = daily_excess.index[daily_excess >= daily_excess.max() / 4]
    baseline_rows = table[table["date"].isin(baseline.index)]
    id_excess = _sum_invalid_by_id(rows).sub(
        _sum_invalid_by_id(baseline_rows) * len(during) / len(baseline), fill_value=0
    )
    id_excess = id_excess[id_excess >= id_excess.max() / 10] if id_excess.max() > 0 else id_excess
    first_day, last_day = dates[0].date(), dates[-1].date() + to_last_day
    message = (
        f"From {period[0]} to {during.index[-1].date() + to_last_day}, {invalid_count:,.0f} "
        f"{kind.description}, where the weeks before predict {expected_count:,.0f}. "
        f"The excess equals {bias:.1%} of "
        f"{'the' if split else 'a typical'} test arm's {kind.unit}, against "
        f"{'an' if split and split.mde else 'an assumed'} MDE of {mde:.1%}. "
        f"Most of it is from {first_day} to {last_day}, with location_id "
        f"{format_list(id_excess.nlargest(10).index, max_items=10)}. {kind.remedy}"
    )
    return Diagnostic(kind.code, "blocking", message, (), first_day, last_day)


def _fit_baseline(before: pd.DataFrame, start: pd.Timestamp) -> tuple[pd.DataFrame, float]:
    """Return the days outside earlier incidents, and the weekly counts' variance over mean."""
    week_numbers = ((start - before.index).days - 1) // 7
    weekly = before.groupby(week_numbers).sum().query("valid > 0")
    expected = (weekly["invalid"] / weekly["valid"]).median() * weekly["valid"]
    residuals = 2 * (np.sqrt(weekly["invalid"] + 3 / 8) - np.sqrt(expected + 3 / 8))
    median_deviation = (residuals - residuals.median()).abs().median()
    scale = max(float(median_deviation / ndtri(0.75)), 1.0)  # scipy.stats is slow to import
    normal_weeks = weekly.index[residuals <= _OUTLIER_Z_SCORE * scale]
    return before[week_numbers.isin(normal_weeks)], scale**2


def _predict_invalid(baseline: pd.DataFrame, during: pd.DataFrame, column: str) -> pd.Series:
    """Each weekday's baseline count of invalid rows, scaled by the growth of `column`."""
    usual = baseline.groupby(baseline.index.day_of_week).mean().reindex(during.index.day_of_week)
    usual = usual.fillna(baseline.mean()).set_axis(during.index)
    growth = during[column] / usual[column].where(usual[column] > 0)
    # An unmatched source, such as a web shop, can trade on a day when the locations are closed.
    return usual["invalid"] * growth.where(growth >= _CLOSED_DAY_RATIO, 1.0)


def _measure_test_volume(rows: pd.DataFrame, split: Split | None) -> float:
    if split is None:
        return float(np.mean(DEFAULT_TEST_SHARE) * rows["valid"].sum())
    return float(
        min(rows.loc[rows["location_id"].isin(cell), "valid"].sum() for cell in split.cells)
    )


def _sum_invalid_by_id(rows: pd.DataFrame) -> pd.Series:
    rows = rows[rows["invalid"] > 0]
    return rows["invalid"].groupby(rows["location_id"].fillna("").replace("", "(blank)")).sum()
