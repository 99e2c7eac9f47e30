"""Estimates a market's yearly pattern from its last year, to the extent that it has recurred."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.history import History, Mask

_YEAR_DAYS = 364  # whole weeks, so that weekdays align
_PERIOD_DAYS = 14
_YEAR_PERIODS = _YEAR_DAYS // _PERIOD_DAYS
MIN_SEASON_HISTORY_DAYS = _YEAR_DAYS + 2 * _PERIOD_DAYS
_CHANGE_LAGS = (2, 4, 6)  # in periods
_SMOOTHING_DAYS = 10
_PRIOR_CONCORDANCE, _PRIOR_PERIODS = 0.5, 4
_FULL_CONCORDANCE = 0.85


def estimate_season(history: History, future_days: int) -> Floats:
    """Return a multiplier for each day of `history` and the `future_days` after it.

    Its mean over a year is 1. It is 1 throughout unless the history overlaps itself at a year's
    lag, which is what separates a season from a trend.
    """
    day_count = history.day_count
    overlap_days = min(day_count - _YEAR_DAYS, _YEAR_DAYS)
    # A few very large bookings are not a season.
    daily = history.sum_by_day(np.minimum(history.revenue, np.quantile(history.revenue, 0.99)))
    if day_count < MIN_SEASON_HISTORY_DAYS or not daily.any():
        return np.ones(day_count + future_days)
    daily = _interpolate_days(daily, history.get_observed_mask())
    log_daily = _compute_log(gaussian_filter1d(daily, _SMOOTHING_DAYS))
    yearly_growth = np.mean((log_daily[_YEAR_DAYS:] - log_daily[:-_YEAR_DAYS])[-overlap_days:])
    pattern = log_daily[-_YEAR_DAYS:] - yearly_growth * np.arange(_YEAR_DAYS) / _YEAR_DAYS
    multipliers = np.exp(_estimate_recurrence(daily, float(yearly_growth)) * pattern)
    day_indices = np.arange(-day_count, future_days) % _YEAR_DAYS
    return np.asarray(multipliers[day_indices] / multipliers.mean())


def _interpolate_days(daily: Floats, is_observed: Mask) -> Floats:
    indices = np.flatnonzero(is_observed)
    smoothed = gaussian_filter1d(daily, _SMOOTHING_DAYS)[indices]
    smoothed /= gaussian_filter1d(is_observed.astype(float), _SMOOTHING_DAYS)[indices]
    return np.where(is_observed, daily, np.interp(np.arange(len(daily)), indices, smoothed))


def _estimate_recurrence(daily: Floats, yearly_growth: float) -> float:
    """Return a weight from 0 to 1, by how well the last year's changes match the year before."""
    periods = _compute_log(daily[len(daily) % _PERIOD_DAYS :].reshape(-1, _PERIOD_DAYS).sum(axis=1))
    periods -= yearly_growth * np.arange(len(periods)) / _YEAR_PERIODS
    years = np.array([periods[_YEAR_PERIODS:], periods[:-_YEAR_PERIODS]])[:, -_YEAR_PERIODS:]
    recent, earlier = np.hstack([years[:, lag:] - years[:, :-lag] for lag in _CHANGE_LAGS])
    concordance = 2 * recent @ earlier / (recent @ recent + earlier @ earlier or 1)
    weights = [years.shape[1], _PRIOR_PERIODS]
    concordance = np.average([concordance, _PRIOR_CONCORDANCE], weights=weights)
    # A low concordance is mostly chance, and noise keeps that of an exact season below 1.
    return float(np.clip(concordance / _FULL_CONCORDANCE, 0, 1) ** 1.5)


def _compute_log(totals: Floats) -> Floats:
    return np.asarray(np.log(totals + 0.02 * totals.mean() + np.finfo(float).tiny))
