"""Forecasts the total bookings and revenue of a market's current customers.

The regression only divides these totals: its own level drifts with the length of the history.
"""

import numpy as np

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.amounts import compute_shrunk_means
from geoab_tasks.segments.value.bgnbd import RepeatSummary, fit_bgnbd
from geoab_tasks.segments.value.history import History

_RUN_RATE_HALF_LIFE_DAYS = 60
_MAX_RUN_RATE_DAYS = 91  # the run rate has no dropout, so later days decline as in BG/NBD


def forecast_totals(history: History, season: Floats, horizon_days: int) -> tuple[float, float]:
    """Return the expected bookings and revenue in the last `horizon_days` days of `season`.

    Each is the mean of two forecasts: BG/NBD follows the customers but assumes a constant market,
    and the run rate of repeat bookings follows the market but ignores the customers.
    """
    # A missing day has no exposure. The floor keeps a wholly missing period from dividing by 0.
    season = season * np.maximum(history.get_observed_mask(len(season) - history.day_count), 1e-6)
    past_season, future_season = season[: history.day_count], season[-horizon_days:]
    # In seasonal time, a day lasts as long as its multiplier.
    times = -np.cumsum(past_season[::-1])[::-1][history.days]
    first_times = times[history.first_rows]
    summary = RepeatSummary(
        history.row_counts - 1.0, times[history.last_rows] - first_times, -first_times
    )
    model = fit_bgnbd(summary)
    expected_days = model.predict_repeats(summary, float(future_season.sum()))
    run_rate_days = float(future_season[:_MAX_RUN_RATE_DAYS].sum())
    if horizon_days > _MAX_RUN_RATE_DAYS:
        run_rate_days *= expected_days.sum() / model.predict_repeats(summary, run_rate_days).sum()

    is_repeat = np.ones(len(history.days))
    is_repeat[history.first_rows] = 0
    day_weights = 2 ** (np.arange(-history.day_count, 0) / _RUN_RATE_HALF_LIFE_DAYS)
    day_weights /= day_weights @ past_season

    def forecast_total(values: Floats) -> float:
        means = compute_shrunk_means(history.sum_by_customer(values), history.row_counts)
        run_rate = day_weights @ history.sum_by_day(values * is_repeat)
        return float(expected_days @ means + run_rate * run_rate_days) / 2

    return forecast_total(history.bookings), forecast_total(history.revenue)
