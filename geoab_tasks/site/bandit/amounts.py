"""Bounds the influence of conversions' amounts, which a visitor's browser can forge."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc, gammaincinv

from geoab_tasks.site.arrays import Floats, Ints

# Fewer forged amounts than this cannot set a limit, whatever their size and the sample's.
MIN_LIMIT_RANK = 50
CAPPED_SHARE = 0.005
# Multiples of the upper quartile.
MIN_CAP_RATIO = 8.0  # A lower cap hides a page's heavy tail, and the page then gets no traffic.
MAX_CAP_RATIO = 100.0
BURST_RATIOS = (2, 4, 8, 16, 32, 64)

MAX_CAP_MULTIPLE = 5.0  # A larger amount is implausible.
BURST_GAP_COUNTS = (9, 24)  # the window sizes, in gaps between large amounts
MAX_BURST_SPAN = 500  # in amounts; a longer run is a real change
MIN_BURST_CONTRAST = 2.0  # in density, with the amounts before and after it
BURST_P_VALUE = 1e-4
# A new value with a high price also begins as a burst, and must get traffic to be confirmed.
BURST_SAMPLING_INTERVAL = 5
# Amounts in another unit are this far from the median, in at least half of a window.
RESCALED_RATIO, RESCALED_WINDOW = 20.0, 20


def compute_amount_cap(amounts: ArrayLike) -> float:
    """Return the limit at which to cap amounts, given a sample of recent ones in any order.

    It is the 50th largest amount, or the 99.5th percentile if that is lower, among those up to 100
    upper quartiles. It is at least 8 upper quartiles, and 0 if no amount is positive and finite.
    """
    sample = np.asarray(amounts, dtype=float)
    quartile = compute_upper_quartile(sample)
    candidates = sample[sample / MAX_CAP_RATIO <= quartile]
    return max(_compute_upper_quantile(candidates, CAPPED_SHARE), MIN_CAP_RATIO * quartile)


def compute_upper_quartile(amounts: Floats) -> float:
    """Return the upper quartile of the positive amounts, or a lower quantile in a small sample."""
    return _compute_upper_quantile(amounts, 0.25)


def find_rescaled_amounts(amounts: Floats) -> NDArray[np.bool_]:
    """Mark the runs of amounts, oldest first, that are in another unit than most, such as cents."""
    is_rescaled, indices = np.zeros(len(amounts), dtype=bool), np.flatnonzero(amounts > 0)
    if len(indices) <= 2 * RESCALED_WINDOW:
        return is_rescaled
    logs, window = np.log(amounts[indices]), np.ones(RESCALED_WINDOW, dtype=int)
    for sign in 1, -1:
        is_far = sign * (logs - np.median(logs)) > np.log(RESCALED_RATIO)
        counts = np.convolve(is_far, window, "valid")
        # A shop with two distant prices has such amounts throughout, and not in runs.
        is_unlikely = bdtrc(counts - 1, RESCALED_WINDOW, is_far.mean()) < BURST_P_VALUE
        is_run = is_unlikely & (2 * counts >= RESCALED_WINDOW)
        is_rescaled[indices[is_far & (np.convolve(is_run, window) > 0)]] = True
    return is_rescaled


def find_suspect_amounts(amounts: Floats, pages: Ints) -> NDArray[np.bool_]:
    """Mark the amounts, oldest first, that are implausibly large or in a burst of large ones."""
    quartile = compute_upper_quartile(amounts)
    is_implausible = amounts / MAX_CAP_MULTIPLE > compute_amount_cap(amounts)
    is_in_burst = np.zeros(len(amounts), dtype=bool)
    for ratio in BURST_RATIOS:
        large_indices = np.flatnonzero((amounts / ratio > quartile) & ~is_implausible)
        for burst in _iterate_bursts(large_indices, len(amounts)):
            is_in_burst[_narrow_to_value(burst, pages)] = True
    is_in_burst[np.flatnonzero(is_in_burst)[::BURST_SAMPLING_INTERVAL]] = False
    return is_implausible | is_in_burst


def _iterate_bursts(indices: Ints, sample_size: int) -> Iterator[Ints]:
    """Yield the short, isolated runs of sorted `indices` that are too dense for a random order."""
    is_dense_gap = np.zeros(sample_size, dtype=bool)  # the gap after each of `indices`
    for gap_count in BURST_GAP_COUNTS:
        # In random order, a sum of gaps over the mean gap has a gamma distribution.
        spans = (indices[gap_count:] - indices[:-gap_count]) * len(indices) / sample_size
        starts = np.flatnonzero(spans < gammaincinv(gap_count, BURST_P_VALUE))
        is_dense_gap[starts[:, None] + np.arange(gap_count)] = True
    for start, end in np.flatnonzero(np.diff(is_dense_gap, prepend=False)).reshape(-1, 2):
        first, last = indices[start], indices[end]
        before, after = indices.searchsorted([first - MAX_BURST_SPAN, last + MAX_BURST_SPAN])
        nearby_density = max(start - before, after - end - 1) / MAX_BURST_SPAN
        density = (end - start) / (last - first)
        if last - first <= MAX_BURST_SPAN and density > MIN_BURST_CONTRAST * nearby_density:
            yield indices[start : end + 1]


def _narrow_to_value(burst: Ints, pages: Ints) -> Ints:
    """Return the indices of `burst` with its most overrepresented slot value, or all if none is.

    Otherwise the other values would lose their real large amounts of the same time.
    """
    window = pages[burst[0] : burst[-1] + 1]
    modes = pd.DataFrame(pages[burst]).mode().to_numpy()[0]
    has_mode = pages[burst] == modes
    shares, expected = has_mode.mean(axis=0), (window == modes).mean(axis=0)
    is_overrepresented = shares > np.maximum(
        expected + 2 * np.sqrt(expected * (1 - expected) / len(burst)), 2 / 3
    )
    if not is_overrepresented.any():
        return burst
    return np.asarray(burst[has_mode[:, ((shares - expected) * is_overrepresented).argmax()]])


def _compute_upper_quantile(amounts: Floats, share: float) -> float:
    """Return the positive amount at rank max(MIN_LIMIT_RANK, share * n), at least the median."""
    ascending = np.sort(amounts[np.isfinite(amounts) & (amounts > 0)])
    rank = min(max(MIN_LIMIT_RANK, int(share * len(ascending))), len(ascending) // 2 + 1)
    return float(ascending[-rank]) if len(ascending) else 0.0
