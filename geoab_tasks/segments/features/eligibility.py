"""Determines which customers get a segment, and which of them the model is fitted to."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pandas as pd

from geoab_tasks.clustering.arrays import Labels

MIN_CUSTOMERS = 50
MAX_TRAINING_CUSTOMERS = 200_000
# The descriptions of the values of `segment_exclusions.reason`.
EXCLUSION_REASONS = {
    "placeholder_id": "a placeholder id, which many people share",
    "inactive": "no booking within history_days",
    "no_valid_booking": "only cancelled bookings, refunds, outliers or ignored zero amounts",
    "too_few_bookings": "fewer bookings than min_bookings",
    "fully_refunded": "refunds as large as all their bookings",
}


def compute_exclusion_reasons(
    counts: pd.DataFrame, *, min_bookings: int, placeholder_ids: Sequence[str] = ()
) -> pd.Series:
    """Return the first exclusion reason that applies to each row, or null if none does."""
    conditions = {
        "guest": counts["user_id"].isna(),
        "placeholder_id": counts["user_id"].isin(placeholder_ids),
        "inactive": counts["recent_rows"] == 0,
        "no_valid_booking": counts["bookings"] == 0,
        "too_few_bookings": counts["bookings"] < min_bookings,
        "fully_refunded": (counts["revenue"] <= 0) & (counts["revenue"] < counts["spent"]),
    }
    reason_indices = np.select(list(conditions.values()), list(range(len(conditions))), -1)
    return pd.Series(pd.array(list(conditions), dtype="str").take(reason_indices, allow_fill=True))


def select_eligible(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the rows without an exclusion reason, with a new index."""
    return counts[counts["reason"].isna()].reset_index(drop=True)


def list_exclusions(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the user_id and reason of each excluded customer. Guests are not listed."""
    is_excluded = counts["reason"].notna() & counts["user_id"].notna()
    return counts.loc[is_excluded, ["user_id", "reason"]].reset_index(drop=True)


def select_training_sample(counts: pd.DataFrame) -> pd.DataFrame:
    """Return at most MAX_TRAINING_CUSTOMERS eligible rows."""
    sample = select_eligible(counts)
    indices = sample_by_hash(sample["user_id"], MAX_TRAINING_CUSTOMERS)
    return sample.iloc[indices].reset_index(drop=True)


def sample_by_hash(user_ids: pd.Series | pd.Index, max_count: int) -> Labels:
    """Return the sorted indices of up to `max_count` ids. Consecutive runs share most of them."""
    if len(user_ids) <= max_count:
        return np.arange(len(user_ids))
    hashes = pd.util.hash_array(user_ids.to_numpy(object), categorize=False)
    return np.sort(hashes.argpartition(max_count)[:max_count])


def describe_too_few_customers(counts: pd.DataFrame, as_of: dt.date) -> str:
    """Return the error message for fewer than MIN_CUSTOMERS eligible customers."""
    reason_counts = counts["reason"].value_counts().drop("guest", errors="ignore")
    exclusions = "".join(
        f" {count:,} more have {EXCLUSION_REASONS[reason]}."
        for reason, count in reason_counts.items()
    )
    return (
        f"Only {counts['reason'].isna().sum():,} customers are eligible at as_of={as_of}; "
        f"segmentation requires at least {MIN_CUSTOMERS}.{exclusions}"
    )
