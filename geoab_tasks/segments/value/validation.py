"""Compares the methods on a held-out last period, and selects the one to publish."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import kl_div

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.features import METHODS, Method, summarize_customers
from geoab_tasks.segments.value.forecaster import Forecast, fit_forecasters
from geoab_tasks.segments.value.history import History

_DECILE_COUNT, _CAPTURE_DECILES = 10, 2


@dataclass(frozen=True, eq=False)
class Validation:
    scores: pd.DataFrame  # geoab.customer_value_scores
    deciles: pd.DataFrame  # geoab.customer_value_deciles


def get_published_method(scores: pd.DataFrame) -> Method:
    method: Method = scores.loc[scores["is_published"], "method"].item()
    return method


def validate_methods(history: History, horizon_days: int) -> Validation:
    """Fit each method without the last period, and score its forecast of that period.

    The period is the horizon, or the last third of a shorter history. The lowest deviance is
    selected; if the period has no repeat booking, that is the model.
    """
    holdout_days = min(horizon_days, history.day_count // 3)
    earlier = history.truncate(-holdout_days)
    summary = summarize_customers(earlier, holdout_days)
    bookings, revenue = history.sum_period(earlier.customer_codes, -holdout_days, 0)
    total = revenue.sum() or np.nan
    null_deviance = kl_div(revenue, revenue.mean()).sum() or np.nan
    scores, deciles = [], []
    for forecaster in fit_forecasters(earlier, summary, METHODS, horizon_days=holdout_days):
        forecast = forecaster.predict(summary)
        method_deciles = _sum_by_decile(forecast, bookings, revenue)
        deciles.append(method_deciles.assign(method=forecaster.method))
        scores.append(
            {
                "method": forecaster.method,
                "holdout_days": holdout_days,
                "capture": method_deciles["revenue"].head(_CAPTURE_DECILES).sum() / total,
                "deviance": kl_div(revenue, forecast.expected_revenue).sum() / null_deviance,
                "total_error": forecast.expected_revenue.sum() / total - 1,
            }
        )
    table = pd.DataFrame(scores).replace(np.inf, np.nan)
    table["is_published"] = table.index == table["deviance"].fillna(np.inf).argmin()
    return Validation(table, pd.concat(deciles, ignore_index=True))


def _sum_by_decile(forecast: Forecast, bookings: Floats, revenue: Floats) -> pd.DataFrame:
    """Sum the forecasts and outcomes by tenth of the customers, highest expected revenue first.

    Tied customers share their outcomes evenly, so their order does not matter.
    """
    columns = {
        "customers": np.ones(len(revenue)),
        "expected_buyers": forecast.purchase_probability,
        "buyers": bookings > 0,
        "expected_bookings": forecast.expected_bookings,
        "bookings": bookings,
        "expected_revenue": forecast.expected_revenue,
        "revenue": revenue,
    }
    ranks = np.unique(-forecast.expected_revenue, return_inverse=True)[1]
    cumulative = {
        name: np.append(0, np.bincount(ranks, values).cumsum()) for name, values in columns.items()
    }
    boundaries = np.linspace(0, len(revenue), _DECILE_COUNT + 1)
    sums = {
        name: np.diff(np.interp(boundaries, cumulative["customers"], totals))
        for name, totals in cumulative.items()
    }
    return pd.DataFrame({"decile": range(1, _DECILE_COUNT + 1)} | sums)
