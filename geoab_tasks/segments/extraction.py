"""The extraction stage, which the DAG's `extract` task and `fit_segments` share."""

from dataclasses import dataclass

import pandas as pd

from geoab_tasks.config.segments import SegmentOptions
from geoab_tasks.segments.features.aggregation import BookingAggregator
from geoab_tasks.segments.features.categories import Category
from geoab_tasks.segments.features.eligibility import select_training_sample
from geoab_tasks.segments.features.outliers import OutlierSummary, screen_bookings
from geoab_tasks.segments.modeling.model import SegmentModel


@dataclass(frozen=True, eq=False)
class CustomerData:
    """The aggregated bookings. Each frame has one row per customer."""

    categories: tuple[Category, ...]
    counts: pd.DataFrame  # includes excluded customers, and one row for all guests
    sample: pd.DataFrame  # the rows of `counts` to fit the model to
    backtest_counts: pd.DataFrame  # as of `backtest_days` earlier
    aggregator: BookingAggregator  # screened, so that its further queries omit the outliers too
    outliers: OutlierSummary


def extract_counts(
    aggregator: BookingAggregator, *, reference: SegmentModel | None, options: SegmentOptions
) -> CustomerData:
    """Screen the bookings and aggregate them per customer, counting the reference's levels too."""
    aggregator, outliers = screen_bookings(aggregator, options)
    categories = aggregator.select_categories(reference.categories if reference else ())
    counts = aggregator.aggregate_customers(categories)
    backtest_counts = aggregator.aggregate_backtest(
        categories, backtest_days=options.backtest_days, customer_count=len(counts)
    )
    sample = select_training_sample(counts)
    return CustomerData(categories, counts, sample, backtest_counts, aggregator, outliers)
