"""Selects a panel's untreated history: no excluded dates, and no earlier experiment's lift."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.panel import Panel, build_membership_mask
from geoab_tasks.geo.data.periods import count_rows
from geoab_tasks.geo.data.split import Treated

REFERENCE_DAYS = 28  # before an earlier experiment; they give its locations' untreated share


def select_history(
    panel: Panel,
    stop: dt.date | None,
    exclude_dates: Iterable[dt.date] = (),
    treated: Iterable[Treated] = (),
) -> Panel:
    """Return the rows that end before `stop`, without `exclude_dates` and the lifts of `treated`.

    Raises DataError if no day remains.
    """
    is_kept = ~panel.mask_rows(exclude_dates)
    if stop:
        is_kept &= panel.last_dates < pd.Timestamp(stop)
    history = _remove_lifts(panel.select_days(is_kept), set(treated))
    if history.dates.empty:
        raise DataError(f"daily has no usable history{f' before {stop}' if stop else ''}.")
    return history


def find_treated_locations(periods: Iterable[Treated], start: dt.date, end: dt.date) -> set[str]:
    """Return the ids that any of `periods` treats on a day from `start` to `end`, inclusive."""
    overlapping = (period for period in periods if period.start <= end and period.end >= start)
    return {location_id for period in overlapping for location_id in period.locations}


def _remove_lifts(panel: Panel, periods: set[Treated]) -> Panel:
    """Rescale treated locations to their earlier share, or drop the days if that is unknown.

    One factor per period preserves each location's noise, which imputation would remove.
    """
    if not periods:
        return panel
    values, dates, last_dates = panel.values.copy(), panel.dates.date, panel.last_dates.date
    reference_row_count = count_rows(REFERENCE_DAYS, panel.period_days)
    order_counts = None if panel.order_counts is None else panel.order_counts.copy()
    is_kept = np.ones(len(dates), dtype=bool)
    for period in sorted(periods, key=lambda period: (period.start, repr(period))):
        period_rows = np.flatnonzero((last_dates >= period.start) & (dates <= period.end))
        reference_rows = np.flatnonzero((last_dates < period.start) & is_kept)[
            -reference_row_count:
        ]
        is_treated = build_membership_mask(panel.location_ids, period.locations)
        is_untreated = ~build_membership_mask(
            panel.location_ids, find_treated_locations(periods, period.start, period.end)
        )
        (treated_before, untreated_before), (treated_during, untreated_during) = (
            (totals @ is_treated, totals @ is_untreated)
            for totals in (values[reference_rows].sum(axis=0), values[period_rows].sum(axis=0))
        )
        if min(treated_before, untreated_before, treated_during, untreated_during) > 0:
            factor = (treated_before / untreated_before) / (treated_during / untreated_during)
            values[np.ix_(period_rows, is_treated)] *= factor
            if order_counts is not None:
                order_counts[np.ix_(period_rows, is_treated)] *= factor
        elif treated_before or treated_during:
            is_kept[period_rows] = False
    return replace(panel, values=values, order_counts=order_counts).select_days(is_kept)
