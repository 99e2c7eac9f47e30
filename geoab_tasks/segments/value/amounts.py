"""Corrects the amounts of booking days. Each array has one value per day, sorted by customer."""

import numpy as np
import pandas as pd

from geoab_tasks.clustering.arrays import Floats, Labels

_PRIOR_COUNT = 0.5  # the weight of the market's mean amount in a customer's
_SPIKE_RATIO, _HIGH_QUANTILE = 5, 0.99


def apply_refunds(customers: Labels, amounts: Floats) -> Floats:
    """Subtract each negative amount from the customer's latest earlier amounts."""
    rows = np.flatnonzero(np.isin(customers, customers[amounts < 0]))
    groups, net_amounts = customers[rows], amounts.copy()
    balances = pd.Series(amounts[rows]).groupby(groups).cumsum()
    final_balances = balances[::-1].groupby(groups[::-1]).cummin()[::-1]
    # What exceeds all earlier amounts, as for a booking before the history, is dropped.
    net_amounts[rows] = final_balances.groupby(groups).diff().fillna(final_balances.clip(lower=0))
    return net_amounts


def cap_spikes(customers: Labels, amounts: Floats) -> Floats:
    """Limit a day that is far above both the customer's other days and the market's high ones.

    Whether it is an error or a one-off order, it does not predict later amounts.
    """
    if not amounts.any():
        return amounts
    high_amount = np.quantile(amounts[amounts > 0], _HIGH_QUANTILE, method="lower")
    rows = np.flatnonzero(np.isin(customers, customers[amounts > _SPIKE_RATIO * high_amount]))
    values, groups = pd.Series(amounts[rows]), customers[rows]
    ranks = values.groupby(groups).rank(method="first", ascending=False)
    second_highest = values.where(ranks == 2, 0).groupby(groups).transform("max")
    capped = amounts.copy()
    capped[rows] = values.clip(upper=_SPIKE_RATIO * second_highest.clip(lower=high_amount))
    return capped


def impute_amounts(
    customers: Labels, amounts: Floats, bookings: Labels, blank_bookings: Labels
) -> Floats:
    """Add the customer's shrunk mean amount for each blank amount."""
    if not blank_bookings.any() or not amounts.any():
        return amounts
    sums, counts = (
        np.bincount(customers, values) for values in (amounts, bookings - blank_bookings)
    )
    means = compute_shrunk_means(sums.astype(float), counts)
    return np.asarray(np.add(amounts, blank_bookings * means[customers]))


def compute_shrunk_means(sums: Floats, counts: Floats | Labels) -> Floats:
    """Return each customer's mean, shrunk towards the mean over customers."""
    market_mean = np.mean(sums[counts > 0] / counts[counts > 0])
    return np.asarray((sums + _PRIOR_COUNT * market_mean) / (counts + _PRIOR_COUNT))
