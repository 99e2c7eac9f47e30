"""Limits what one very large order, or refund, adds to a location's day.

A cell's residual is its revenue less its orders times the usual order value. Chance makes that
grow with the square root of the orders, so the limit is `cap * sqrt(orders)`: on a day with one
order, `cap` is how far that order may be from the usual value.
"""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, compute_quantile, divide_or_zero

CAPPED_SHARE = 0.001  # of the history's cells
MIN_CAPPED_CELLS = 3  # so that a short history's own outliers do not set the cap
MIN_CAP_MEDIANS = 8  # median absolute residuals: light tails are left alone
MIN_CELLS_FOR_MEDIAN = 5


def estimate_revenue_cap(revenue: Floats, order_counts: Floats) -> float:
    """The cap that a history (days, locations) implies, in units of revenue."""
    has_orders = order_counts > 0
    if not has_orders.any():
        return 0.0
    no_arms = np.zeros(revenue.shape[1], dtype=bool)
    residuals = _compute_residuals(revenue, order_counts, len(revenue), no_arms)
    scores = np.sort(np.abs(residuals[has_orders]) / np.sqrt(order_counts[has_orders]))
    capped_count = min(max(int(CAPPED_SHARE * len(scores)), MIN_CAPPED_CELLS), len(scores) - 1)
    order_value = np.median(np.abs(revenue[has_orders] / order_counts[has_orders]))
    return float(max(scores[-1 - capped_count], MIN_CAP_MEDIANS * np.median(scores), order_value))


def compute_excess_revenue(
    revenue: Floats, order_counts: Floats, start: int, is_treated: Mask, cap: float
) -> Floats:
    """(days, locations): the revenue beyond the limit; negative for a very large refund."""
    residuals = _compute_residuals(revenue, order_counts, start, is_treated)
    limits = cap * np.sqrt(order_counts.clip(1))
    return np.asarray(residuals - residuals.clip(-limits, limits))


def _compute_residuals(
    revenue: Floats, order_counts: Floats, start: int, is_treated: Mask
) -> Floats:
    """The usual order value follows each arm's day and each location's period, as an effect may."""
    order_values, has_orders = divide_or_zero(revenue, order_counts), order_counts > 0

    def compute_median(values: Floats, is_used: Mask, axis: int, default: float) -> Floats:
        is_reliable = is_used.sum(axis=axis) >= MIN_CELLS_FOR_MEDIAN
        return np.where(is_reliable, compute_quantile(values, is_used, 0.5, axis), default)

    history_values = order_values[:start][has_orders[:start]]
    market_value = float(np.median(history_values)) if len(history_values) else 0.0
    location_values = compute_median(order_values[:start], has_orders[:start], 0, market_value)
    usual = np.tile(location_values, (len(revenue), 1))
    history, window = np.s_[:start], np.s_[start:]
    for rows, columns in (history, is_treated | True), (window, is_treated), (window, ~is_treated):
        block, is_used = usual[rows, columns], has_orders[rows, columns]
        if block.size:
            for axis in 1, 0:
                # Signed, since a location's usual margin can be negative.
                ratios = divide_or_zero(order_values[rows, columns] * np.sign(block), np.abs(block))
                factors = compute_median(ratios, is_used, axis, 1)
                is_reliable = is_used.sum(axis=axis) >= MIN_CELLS_FOR_MEDIAN
                if axis == 1 and is_reliable.any():  # a roll-out's first days have few locations
                    factors[~is_reliable] = np.median(factors[is_reliable])
                block = block * np.expand_dims(factors, axis)
            usual[rows, columns] = block
    return np.asarray(revenue - order_counts * usual)
