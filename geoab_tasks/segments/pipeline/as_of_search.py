"""Finds an `as_of` for which a market's bookings have enough customers."""

import datetime as dt
from dataclasses import replace

from geoab_tasks.config.segments import OutlierRules
from geoab_tasks.segments.features.aggregation import BookingAggregator
from geoab_tasks.segments.features.eligibility import MIN_CUSTOMERS
from geoab_tasks.segments.features.outliers import screen_bookings
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.window import Window, WorkingDates


def find_working_dates(
    sources: Sources, aggregator: BookingAggregator, outlier_rules: OutlierRules
) -> WorkingDates | None:
    """Return the day after the newest valid booking, if enough customers are eligible then."""
    timezone = aggregator.window.zone.key
    date_range = sources.read_date_range(sources.require("bookings"), Window.from_now(timezone))
    if date_range is None:
        return None
    window = Window.from_as_of(date_range[1] + dt.timedelta(days=1), timezone)
    aggregator, _ = screen_bookings(replace(aggregator, window=window), outlier_rules)
    counts = aggregator.aggregate_customers(())
    if counts["reason"].isna().sum() < MIN_CUSTOMERS:
        return None
    return WorkingDates(window.get_first_day(int(counts["recency"].min()) - 1))
