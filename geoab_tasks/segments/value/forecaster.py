"""Fits a method to a history, and applies it to customers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.parallel import limit_blas_threads
from geoab_tasks.segments.value.features import (
    CustomerSummary,
    FeatureScale,
    Method,
    build_regressors,
    fit_scale,
    get_prior_coefficients,
)
from geoab_tasks.segments.value.history import History
from geoab_tasks.segments.value.probability import compute_probabilities, fit_probabilities
from geoab_tasks.segments.value.regression import fit_shares
from geoab_tasks.segments.value.seasonality import estimate_season
from geoab_tasks.segments.value.snapshots import build_snapshots
from geoab_tasks.segments.value.totals import forecast_totals


@dataclass(frozen=True, eq=False)
class Forecast:
    """One value per customer."""

    purchase_probability: Floats
    expected_bookings: Floats
    expected_revenue: Floats


@dataclass(frozen=True)
class LogLinear:
    factor: float
    coefficients: tuple[float, ...]

    def predict(self, regressors: Floats) -> Floats:
        return np.asarray(self.factor * np.exp(np.dot(self.coefficients, regressors)))


@dataclass(frozen=True)
class Forecaster:
    """A fitted method. A customer's forecast depends on no other customer."""

    method: Method
    horizon_days: int
    season_multiplier: float  # the horizon's mean, which is already part of the factors
    scale: FeatureScale
    bookings: LogLinear
    revenue: LogLinear
    probability_coefficients: tuple[float, ...]

    def predict(self, summary: CustomerSummary) -> Forecast:
        regressors = build_regressors(self.method, summary, self.scale)
        bookings = self.bookings.predict(regressors)
        return Forecast(
            compute_probabilities(bookings, summary.booking_days, self.probability_coefficients),
            bookings,
            self.revenue.predict(regressors),
        )


def fit_forecasters(
    history: History,
    summary: CustomerSummary,
    methods: Sequence[Method],
    *,
    horizon_days: int,
    gap_days: int = 0,
) -> list[Forecaster]:
    """Fit each method, for a horizon that starts `gap_days` after the end of `history`.

    `summary` is `summarize_customers(history, horizon_days)`, which the callers need too.
    """
    season = estimate_season(history, gap_days + horizon_days)
    # Compound Poisson dispersion: the larger a day's values can be, the less each unit tells.
    booking_unit, revenue_unit = (
        np.square(values).sum() / values.sum() if values.any() else 1
        for values in (history.bookings, history.revenue)
    )

    def fit_method(method: Method, total_bookings: float, total_revenue: float) -> Forecaster:
        past = [
            build_regressors(method, snapshot.summary, snapshot.scale) for snapshot in snapshots
        ]
        current = build_regressors(method, summary, scale)

        def fit_outcome(outcomes: list[Floats], total: float, *, for_revenue: bool) -> LogLinear:
            prior = get_prior_coefficients(method, for_revenue=for_revenue)
            coefficients = fit_shares(snapshots, past, outcomes, prior)
            factor = total / float(np.exp(coefficients @ current).sum())
            return LogLinear(factor, tuple(coefficients.tolist()))

        revenue = executor.submit(fit_outcome, later_revenue, total_revenue, for_revenue=True)
        bookings = fit_outcome(later_bookings, total_bookings, for_revenue=False)
        probability_coefficients = fit_probabilities(snapshots, list(map(bookings.predict, past)))
        return Forecaster(
            method,
            horizon_days,
            float(season[-horizon_days:].mean()),
            scale,
            bookings,
            revenue.result(),
            tuple(probability_coefficients.tolist()),
        )

    # BLAS threads would change the order of additions.
    with limit_blas_threads(), ThreadPoolExecutor(1) as executor:
        pending_snapshots = executor.submit(build_snapshots, history, horizon_days)
        scale = fit_scale(summary, np.ones(len(summary.bookings)))
        totals = forecast_totals(history, season, horizon_days)
        snapshots = pending_snapshots.result()
        later_bookings = [snapshot.later_bookings / booking_unit for snapshot in snapshots]
        later_revenue = [snapshot.later_revenue / revenue_unit for snapshot in snapshots]
        return [fit_method(method, *totals) for method in methods]
