"""Detects duplicate rows from the concatenation of overlapping exports.

An order may have two identical lines, so one repeated row is not evidence. An overlap repeats whole
orders: as separate blocks of rows or, in a sorted file, as a run of consecutive orders.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.loading.grouping.row_groups import RowGroups, factorize_rows

_FALSE_POSITIVE_PROBABILITY = 0.001
_MAX_EXPECTED_CHANCE_COUNT = 0.01
# If this many orders with several lines repeat no product, the export has one row per product.
_MIN_ORDERS_WITHOUT_REPEATS = 20


@dataclass(frozen=True)
class Overlap:
    """Suspected duplicate rows, and the strength of the evidence."""

    is_duplicate: np.ndarray
    is_certain: bool  # False if the rows may also be lines of equal value.
    is_probable: bool = True  # False if chance explains them, so that they count as lines.


def find_overlap(
    groups: RowGroups, times: pd.Series, items: np.ndarray, amounts: pd.Series
) -> Overlap | None:
    """Return the suspected duplicates, or None. The last version of a row is not a duplicate.

    `times`, `items` and `amounts` have one value per row. `items` is a hash of the product.
    """
    is_sale = ~(amounts < 0).to_numpy()
    identity_codes = factorize_rows(groups.codes, items, times, is_sale)
    line_codes = factorize_rows(identity_codes, amounts)
    multiplicities = np.bincount(line_codes)[line_codes]
    is_positive = (amounts > 0).to_numpy()
    positive_counts = groups.count_rows(is_positive)
    unique_counts = groups.count_rows(is_positive & (multiplicities == 1))
    is_repeated_order = (positive_counts > 0) & (unique_counts == 0)

    is_duplicate = _find_repeated_blocks(
        groups, identity_codes, line_codes, is_sale, is_repeated_order
    )
    if is_duplicate is not None:
        return Overlap(is_duplicate, is_certain=True)
    if not is_repeated_order.any():
        return None
    time_order = np.argsort(
        groups.aggregate(times, "min").to_numpy("datetime64[us]"), kind="stable"
    )
    time_order = time_order[positive_counts[time_order] > 0]
    is_first = is_positive & ~pd.Series(line_codes).duplicated().to_numpy()
    line_counts = groups.count_rows(is_first)[time_order]
    repeat_counts = groups.count_rows(is_first & (multiplicities > 1))[time_order]
    is_in_run = np.zeros(groups.group_count, dtype=bool)
    is_in_run[time_order] = _find_long_runs(is_repeated_order[time_order]) | _find_short_runs(
        is_repeated_order[time_order], line_counts, repeat_counts, has_items=bool(items.any())
    )
    is_common = 2 * is_repeated_order.sum() >= (positive_counts > 1).sum()
    is_probable = bool(is_common or is_in_run.any())
    # Keep one of every n copies, where n divides the multiplicity of all the order's lines.
    copy_counts = np.zeros(groups.group_count, dtype=np.int64)
    np.gcd.at(copy_counts, groups.codes[is_positive], multiplicities[is_positive])
    copy_counts[~(is_in_run if is_probable and not is_common else is_repeated_order)] = 1
    rank_from_end = pd.Series(line_codes).groupby(line_codes).cumcount(ascending=False).to_numpy()
    kept_counts = np.ceil(multiplicities / copy_counts[groups.codes])
    is_duplicate = rank_from_end >= kept_counts
    return (
        Overlap(is_duplicate, is_certain=False, is_probable=is_probable)
        if is_duplicate.any()
        else None
    )


def _find_repeated_blocks(
    groups: RowGroups,
    identity_codes: np.ndarray,
    line_codes: np.ndarray,
    is_sale: np.ndarray,
    is_repeated_order: np.ndarray,
) -> np.ndarray | None:
    """Return the duplicate mask if blocks (runs of adjacent rows of one order) repeat."""
    is_block_start = np.diff(groups.codes, prepend=-1) != 0
    if is_block_start.sum() == groups.group_count:
        return None
    starts, blocks = np.flatnonzero(is_block_start), np.cumsum(is_block_start) - 1

    def hash_blocks(codes: np.ndarray) -> pd.Series:
        # Sums of random 64-bit numbers are equal only for blocks with the same rows, in any order.
        hashes = np.random.default_rng(0).integers(2**64, size=len(codes), dtype=np.uint64)
        return pd.Series(np.add.reduceat(hashes[codes], starts))

    block_orders = groups.codes[starts]
    has_sale = np.logical_or.reduceat(is_sale, starts)
    is_later = pd.Series(np.where(has_sale, block_orders, -1)).duplicated().to_numpy() & has_sale
    is_version = hash_blocks(identity_codes).duplicated().to_numpy() & is_later
    is_exact = hash_blocks(line_codes).duplicated().to_numpy() & is_later
    # Where orders are single rows, a few later rows for the same item and time are corrections.
    are_corrections = (
        is_block_start.all()
        and is_version.sum() == is_later.sum()
        and 2 * is_later.sum() < groups.group_count
    )
    if not is_later.any() or not (2 * is_exact.sum() >= is_later.sum() or are_corrections):
        return None
    is_outdated = hash_blocks(identity_codes).duplicated(keep="last").to_numpy()
    is_outdated = (is_outdated & ~is_repeated_order[block_orders])[blocks]
    # An export that was cut inside an order repeats only some of its lines.
    ranks = pd.Series(line_codes).groupby([blocks, line_codes]).cumcount().to_numpy()
    is_duplicate: np.ndarray = (
        pd.Series(factorize_rows(line_codes, ranks)).duplicated(keep="last").to_numpy()
    )
    is_duplicate = is_duplicate | is_outdated
    return is_duplicate if is_duplicate.any() else None


def _sum_runs(is_repeated_order: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sum of `weights` over each repeated order's run, and 0 for other orders."""
    run_ids = np.cumsum(~is_repeated_order)
    sums: np.ndarray = (
        np.bincount(run_ids, weights * is_repeated_order)[run_ids] * is_repeated_order
    )
    return sums


def _find_long_runs(is_repeated_order: np.ndarray) -> np.ndarray:
    """Mark runs of consecutive repeated orders that are longer than chance explains."""
    order_count = len(is_repeated_order)
    run_lengths = _sum_runs(is_repeated_order, np.ones(order_count))
    # The longest run is left out of the chance rate, which it would inflate.
    max_run_length = run_lengths.max()
    chance_rate = (is_repeated_order.sum() - max_run_length + 1) / (
        order_count - max_run_length + 2
    )
    min_length = math.log(_FALSE_POSITIVE_PROBABILITY / order_count) / math.log(chance_rate)
    return run_lengths >= max(2, min_length)


def _find_short_runs(
    is_repeated_order: np.ndarray,
    line_counts: np.ndarray,
    repeat_counts: np.ndarray,
    *,
    has_items: bool,
) -> np.ndarray:
    """Return the runs with more repeated lines than the rate in the file's other orders explains.

    The arrays have one value per order, in time order. The counts are of distinct lines.
    """
    run_line_counts = _sum_runs(is_repeated_order, line_counts)
    other_line_counts, repeat_count = (
        line_counts[~is_repeated_order],
        repeat_counts[~is_repeated_order].sum(),
    )
    if not repeat_count:
        is_one_row_per_item = (other_line_counts > 1).sum() >= _MIN_ORDERS_WITHOUT_REPEATS
        return run_line_counts >= (1 if has_items and is_one_row_per_item else 2)
    # Without a product column, equal prices are too correlated for a rate to describe them.
    if not has_items:
        return np.zeros_like(is_repeated_order)
    repeat_rate = (repeat_count + 1) / (other_line_counts.sum() + 2)
    candidate_counts = np.searchsorted(np.sort(line_counts), run_line_counts, side="right")
    expected_counts = candidate_counts * repeat_rate**run_line_counts
    has_several_lines = run_line_counts > 1
    is_improbable = has_several_lines & (expected_counts < _MAX_EXPECTED_CHANCE_COUNT)
    # If chance explains most repeated orders, the few largest are not significant either.
    if 2 * is_improbable.sum() < has_several_lines.sum():
        return np.zeros_like(is_repeated_order)
    return np.asarray(is_improbable)
