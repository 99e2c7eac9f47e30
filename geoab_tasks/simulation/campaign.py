"""Simulates a campaign whose lift differs by customer segment, and its spend."""

import datetime as dt
from collections.abc import Collection

import numpy as np
import pandas as pd

PLANTED_LIFTS = {"deal hunters": 0.40, "new customers": 0.25, "weekend families": 0.08}
PLANTED_RETURN = 2.9


def simulate_extra_orders(
    orders: pd.DataFrame, customers: pd.DataFrame, *, seed: int = 0
) -> pd.DataFrame:
    """Return the incremental orders: each order is duplicated with its segment's planted lift."""
    segments = orders["user_id"].map(customers.set_index("user_id")["segment"])
    segments = segments.mask(orders["user_id"].notna() & segments.isna(), "new customers")
    probabilities = segments.map(PLANTED_LIFTS).fillna(0.0)
    extra = orders[np.random.default_rng(seed).random(len(orders)) < probabilities]
    return extra.assign(order_id="video-" + extra["order_id"])


def simulate_spend(
    extra: pd.DataFrame, location_ids: Collection[str], start: dt.date, end: dt.date, channel: str
) -> pd.DataFrame:
    """Return an equal daily cost per location, such that the true iROAS is PLANTED_RETURN."""
    kept = extra[extra["cancelled_at"].isna()]
    revenue = (
        (kept["amount"] - kept["refunded_amount"].fillna(0)).groupby(kept["location_id"]).sum()
    )
    days = pd.DataFrame({"date": pd.date_range(start, end)})
    costs = revenue.reindex(location_ids, fill_value=0.0) / PLANTED_RETURN / len(days)
    by_location = costs.round(2).rename_axis("location_id").reset_index(name="cost")
    return days.merge(by_location, how="cross").assign(channel=channel)
