"""Reads the bookings, and reduces them to one row per customer and day."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from geoab_tasks.segments.features.aggregation import BookingAggregator
from geoab_tasks.segments.features.eligibility import sample_by_hash
from geoab_tasks.segments.value.amounts import apply_refunds, cap_spikes, impute_amounts

_MAX_SAMPLE_CUSTOMERS, _MAX_SAMPLE_ROWS = 100_000, 2_000_000
_ROWS_PER_QUERY = 2_500_000


def extract_booking_days(
    aggregator: BookingAggregator, split_days: Sequence[int] = ()
) -> pd.DataFrame:
    """Return user_id, day, bookings, blank_bookings and revenue, sorted by the first two.

    Day -1 is the last before `as_of`. Revenue has the corrections of `amounts.py`. The bookings
    are read in one query per period between `split_days`, which count back from `as_of`.
    """
    boundaries = [aggregator.value_history_days, *sorted(split_days, reverse=True), 0]
    periods = [_read_period(aggregator, *ages) for ages in itertools.pairwise(boundaries)]
    # Each period numbers its own customers. Renumber them in the order of all ids.
    codes, user_ids = pd.factorize(pd.concat([ids for ids, _ in periods]), sort=True)
    offsets = np.cumsum([0, *(len(ids) for ids, _ in periods)])
    rows = pd.concat(
        sums.assign(customer=codes[offset + sums["customer"]].astype("int32"))
        for offset, (_, sums) in zip(offsets, periods, strict=False)
    )
    del periods
    rows = rows.take(rows["customer"].to_numpy().argsort(kind="stable"))
    customers = rows["customer"].to_numpy()
    revenue = cap_spikes(customers, apply_refunds(customers, rows.pop("thousandths").to_numpy()))
    counts = rows["bookings"].to_numpy(), rows["blank_bookings"].to_numpy()
    rows["revenue"] = impute_amounts(customers, revenue, *counts) / 1000
    rows = rows[rows["bookings"].to_numpy() > 0].reset_index(drop=True)
    rows.insert(0, "user_id", user_ids.array.take(rows.pop("customer").to_numpy()))
    return rows


def list_split_days(counts: pd.DataFrame, history_days: int) -> range:
    """Return `split_days` that give about _ROWS_PER_QUERY rows each, given the customer counts."""
    recent_days = int(counts["recency"].fillna(1).max()) if len(counts) else 1
    step = max(recent_days * _ROWS_PER_QUERY // max(int(counts["recent_rows"].sum()), 1), 1)
    has_older_rows = (counts["reason"] == "inactive").any()
    return range(step, history_days if has_older_rows else recent_days, step)


def select_value_sample(booking_days: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the customers to fit the model to."""
    codes, user_ids = pd.factorize(booking_days["user_id"])
    row_limit = len(user_ids) * _MAX_SAMPLE_ROWS // max(len(booking_days), 1)
    indices = sample_by_hash(user_ids, min(_MAX_SAMPLE_CUSTOMERS, row_limit))
    return booking_days[np.isin(codes, indices)]


def _read_period(
    aggregator: BookingAggregator, max_age: int, min_age: int
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the period's user ids, and its sums by `customer` (an index of the ids) and day."""
    window = aggregator.window
    parameters = {"start": window.get_start(max_age), "stop": window.get_start(min_age)}
    rows = aggregator.query("booking_rows", {}, parameters)
    codes, user_ids = pd.factorize(rows["user_id"].astype("str"))
    days = (pd.to_datetime(rows["booked_on"]) - pd.Timestamp(window.date)).dt.days.to_numpy("int32")
    keys, groups = np.unique(codes * max_age + days, return_inverse=True)
    group_rows = np.empty_like(keys)  # any row of each group; `return_index` needs a slower sort
    group_rows[groups] = np.arange(len(groups))
    refunds = rows["refund"] if aggregator.rules.refunds == "subtract" else 0
    # Integer thousandths make the sums independent of row order.
    thousandths = ((rows["spent"].fillna(0) - refunds) * 1000).round()
    sums = {
        "customer": codes[group_rows].astype("int32"),
        "day": days[group_rows],
        "bookings": np.bincount(groups, rows["bookings"]).astype("int32"),
        "blank_bookings": np.bincount(groups, rows["spent"].isna()).astype("int32"),
        "thousandths": np.bincount(groups, thousandths).astype(float),
    }
    return pd.Series(user_ids), pd.DataFrame(sums, copy=False)
