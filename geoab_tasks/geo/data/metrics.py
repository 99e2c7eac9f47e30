"""Infers from its values how a metric relates to the orders. Matrices are (rows, locations)."""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, divide_or_zero

MAX_SHARE_WITHOUT_ORDERS = 0.001  # of the metric's positive total
MIN_SIGN_CORRELATION = 0.3


def is_sum_over_orders(values: Floats, order_counts: Floats) -> bool:
    """Whether the metric comes from orders, as margin and units do and sign-ups do not."""
    positive = values.clip(0)
    if positive[order_counts == 0].sum() > MAX_SHARE_WITHOUT_ORDERS * positive.sum():
        return False
    if not _is_count(values):
        return True
    signs, order_signs = (
        _compute_share_change_signs(values),
        _compute_share_change_signs(order_counts),
    )
    return bool(
        (signs * order_signs).sum() > MIN_SIGN_CORRELATION * np.abs(signs * order_signs).sum()
    )


def is_subset_of_orders(values: Floats, order_counts: Floats) -> bool:
    """Whether the metric counts some of the orders, as new customers do: none adds more than 1."""
    return _is_count(values) and bool(values.sum() <= order_counts.sum())


def estimate_event_value(values: Floats, is_open: Mask) -> float:
    """The value of one order or other event, if their counts are unknown; 1 for a dense panel.

    Where most open cells are 0, most of the others hold one event.
    """
    has_event = is_open & (values != 0)
    is_sparse = 2 * has_event.sum(axis=0) < is_open.sum(axis=0)
    single_values = np.abs(values[has_event & is_sparse])
    return float(single_values.mean()) if len(single_values) else 1.0


def _is_count(values: Floats) -> bool:
    """Most values suffice, since the rows of an earlier experiment are rescaled."""
    nonzero = values[values != 0]
    return bool((nonzero > 0).all() and 2 * (nonzero % 1 == 0).sum() >= len(nonzero))


def _compute_share_change_signs(values: Floats) -> Floats:
    """Over seven rows, so that weekday profiles cancel."""
    shares = divide_or_zero(values, values.sum(axis=1, keepdims=True))
    return np.asarray(np.sign(shares[7:] - shares[:-7]))
