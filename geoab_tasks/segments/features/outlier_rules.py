"""Scale-free rules that separate placeholder ids and erroneous amounts from a heavy tail.

A value is an outlier if it is many times the maximum that the values below it predict. Each rule
takes the lowest such value, so that outliers cannot mask each other.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from geoab_tasks.clustering.arrays import Floats

MAX_AMOUNT = 1e15  # in any currency; the limit if nothing lower is detected or configured
_MIN_POPULATION = 20
_TAIL_LENGTH = 10  # the number of values that predict a maximum

_AMOUNT_RATIO = 25
_MIN_RATIO_TO_MEDIAN = 300  # keeps business customers who spend 100 times the typical amount
_WIDESPREAD_AMOUNT_RATIO = 100_000  # if more than a small minority of the customers is affected

_MIN_BOOKINGS, _MIN_BOOKINGS_WITH_SUSPECT_ID = 200, 10
_COUNT_RATIO, _HIGH_RATE_COUNT_RATIO, _SUSPECT_ID_COUNT_RATIO = 15, 6, 3
_HIGH_DAILY_BOOKINGS = 5
_MAX_IDS_BY_COUNT_ALONE = 5  # more of them are a group of frequent customers
_PLACEHOLDER_WORDS = (
    r"[\W_]*(guest|gast|anon|anonymous|unknown|undefined|unregistered|null|none|nil|nan|n/?a|blank"
    r"|missing|default|dummy|placeholder|test|deleted|walk.?in|cash|not.?set)"
    r"[\W_]*(user|customer|checkout|account)?[\W_]*|[-?._]+"
)
_PLACEHOLDER_NUMBERS = r"[-0.]+|-1|9{4,}"  # each may also be a customer's id


def compute_amount_limit(max_amounts: Floats, known_high: float = 0.0) -> float:
    """Return the highest plausible magnitude of one row's amount.

    Args:
        max_amounts: Each customer's largest magnitude, finite and non-negative.
        known_high: A high genuine amount, in case `max_amounts` is only a part of the market.
    """
    amounts = max_amounts[max_amounts > 0]
    tail = _sort_with_padding(amounts, known_high)
    if len(tail) < _MIN_POPULATION:
        return MAX_AMOUNT
    max_count = (len(tail) - 1) // 2
    maxima = _predict_maxima(tail, max_count)
    counts = np.arange(max_count + 1)
    medians = tail[(counts + len(tail)) // 2]  # without the top `counts` values
    limits = np.maximum(_AMOUNT_RATIO * maxima, _MIN_RATIO_TO_MEDIAN * medians)
    is_minority = counts <= _get_minority_size(len(tail))
    thresholds = np.where(is_minority, limits, _WIDESPREAD_AMOUNT_RATIO * maxima)
    outlier_count = _count_outliers(tail[:max_count] > thresholds[1:])
    return min(float(limits[outlier_count]), MAX_AMOUNT)


def find_placeholders(customers: pd.DataFrame, known_high: float = 0.0) -> pd.DataFrame:
    """Return the rows of `customers` whose user_id is shared by many people.

    Args:
        customers: Rows of customer_extremes.sql.
        known_high: A high genuine booking count, in case `customers` is only a part of the market.
    """
    counts = _sort_with_padding(customers["bookings"].to_numpy(float), known_high)
    counts = counts[counts > 0]
    if len(counts) < _MIN_POPULATION:
        return customers.iloc[:0]
    max_count = _get_minority_size(len(counts))
    candidates = customers[customers["bookings"] >= _MIN_BOOKINGS_WITH_SUSPECT_ID]
    candidates = candidates.nlargest(max_count, "bookings", keep="all")
    bookings = candidates["bookings"].to_numpy(float)

    # Among the most frequent ids, a word is sufficient. Those ids must not mask the others.
    is_word = _match_user_ids(candidates, _PLACEHOLDER_WORDS)
    if len(words := candidates[is_word & (bookings > counts[max_count])]):
        return pd.concat([words, find_placeholders(customers.drop(words.index), known_high)])

    ratios = _compute_required_ratios(candidates)
    maxima = _predict_maxima(counts, max_count)
    is_outlier = (bookings / ratios)[:max_count] > maxima[1 : len(bookings) + 1]
    return candidates[bookings > ratios * maxima[_count_outliers(is_outlier)]]


def _compute_required_ratios(candidates: pd.DataFrame) -> Floats:
    """Return the multiple of the predicted maximum above which each id is a placeholder.

    `candidates` is in descending order of bookings. Further evidence lowers the multiple.
    """
    bookings = candidates["bookings"].to_numpy(float)
    span = candidates["last_booked_at"] - candidates["first_booked_at"]
    days = span.to_numpy("timedelta64[s]") / np.timedelta64(1, "D") + 1
    is_frequent = bookings >= _MIN_BOOKINGS
    has_high_rate = is_frequent & (bookings / days >= _HIGH_DAILY_BOOKINGS)
    ratios = np.select(
        [_match_user_ids(candidates, _PLACEHOLDER_NUMBERS), has_high_rate, is_frequent],
        [_SUSPECT_ID_COUNT_RATIO, _HIGH_RATE_COUNT_RATIO, _COUNT_RATIO],
        np.inf,
    )
    ratios[np.flatnonzero(ratios == _COUNT_RATIO)[_MAX_IDS_BY_COUNT_ALONE:]] = np.inf
    return ratios


def _match_user_ids(customers: pd.DataFrame, pattern: str) -> NDArray[np.bool_]:
    user_ids = customers["user_id"].astype("str").str.strip().str.lower()
    return np.asarray(user_ids.str.fullmatch(pattern), bool)


def _sort_with_padding(values: Floats, known_high: float) -> Floats:
    """Sort in descending order. Copies of a non-zero `known_high` represent the other customers."""
    padding = np.full(2 * _MIN_POPULATION if known_high else 0, known_high)
    return np.sort(np.concatenate([values, padding]))[::-1]


def _get_minority_size(customer_count: int) -> int:
    return min(max(customer_count // 20, 10), customer_count // 4)


def _predict_maxima(descending_values: Floats, max_count: int) -> Floats:
    """Return the predicted maximum without the top 0, 1, ..., `max_count` values.

    Under Zipf's law, a very heavy tail, the maximum is r times the value of rank r. The lowest of
    these predictions is not inflated by a few remaining outliers.
    """
    windows = sliding_window_view(descending_values[: max_count + _TAIL_LENGTH], _TAIL_LENGTH)
    maxima: Floats = (windows * np.arange(1, _TAIL_LENGTH + 1)).min(axis=1)
    return maxima


def _count_outliers(is_outlier: NDArray[np.bool_]) -> int:
    """Return the rank of the lowest outlier, or 0 if there is none."""
    return int(np.flatnonzero(is_outlier).max(initial=-1)) + 1
