"""Sums orders by customer segment. The join is made here, so the warehouse needs no segments."""

import datetime as dt
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoab_tasks.geo.data.segment_ids import GUESTS, NEW_CUSTOMERS
from geoab_tasks.geo.design.experiment import DAY
from geoab_tasks.geo.pipeline.artifacts import ORDERS
from geoab_tasks.runs.run import Run
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.window import get_local_midnight

ORDERS_PER_READ = 1_000_000


def read_orders_by_segment(
    run: Run,
    sources: Sources,
    members: pd.DataFrame,
    *,
    members_as_of: dt.date,
    first_day: dt.date,
    last_day: dt.date,
) -> pd.DataFrame:
    """Return date, location_id, segment_id, orders, revenue and named metrics. Reads ORDERS.

    A user who is not in `members` (user_id, segment_id) is new. Few are before `members_as_of`,
    so there each member's first day also counts as new, which gives that group a history.
    """
    member_ids = pa.array(members["user_id"], pa.large_string())
    # Indices -2 and -1 select the two appended ids.
    segment_ids = np.append(members["segment_id"].to_numpy(int), [GUESTS, NEW_CUSTOMERS])
    has_ordered = np.zeros(len(members), dtype=bool)
    totals = []
    for orders in _iterate_order_batches(run, sources, first_day, last_day):
        user_ids = pa.array(orders.pop("user_id"), pa.large_string())
        indices = pc.if_else(
            user_ids.is_null(), -2, pc.index_in(user_ids, member_ids).fill_null(-1)
        )
        orders["member"] = indices.to_numpy()
        orders["segment_id"] = segment_ids[orders["member"]]

        earlier = orders[(orders["member"] >= 0) & (orders["date"] < pd.Timestamp(members_as_of))]
        is_first_day = earlier["date"] == earlier.groupby("member")["date"].transform("min")
        first_orders = earlier[is_first_day & ~has_ordered[earlier["member"]]]
        has_ordered[earlier["member"]] = True
        orders = pd.concat([orders, first_orders.assign(segment_id=NEW_CUSTOMERS)])
        totals.append(_sum_orders(orders, sources.require("orders").metrics))
    return pd.concat(totals, ignore_index=True)


def _iterate_order_batches(
    run: Run, sources: Sources, first_day: dt.date, last_day: dt.date
) -> Iterator[pd.DataFrame]:
    """Yield whole days in order, about ORDERS_PER_READ orders at a time, to bound the memory."""
    counts = run.read_frame(ORDERS, ["date", "orders"]).groupby("date")["orders"].sum()
    batches = (
        counts.loc[pd.Timestamp(first_day) : pd.Timestamp(last_day)].cumsum() // ORDERS_PER_READ
    )
    starts = [first_day, *batches.drop_duplicates().index[1:].date]
    for start, stop in zip(starts, [*starts[1:], last_day + DAY], strict=True):
        yield sources.read(
            "customer_orders",
            sources.require("orders"),
            sources.find("location_map"),
            start=get_local_midnight(start, run.window.zone),
            stop=get_local_midnight(stop, run.window.zone),
            cutoff=run.window.cutoff,
        )


def _sum_orders(orders: pd.DataFrame, metrics: Iterable[str]) -> pd.DataFrame:
    groups = orders.groupby(["date", "location_id", "segment_id"])
    sums = {name: groups[f"metric_{index}"].sum() for index, name in enumerate(metrics)}
    totals = pd.DataFrame({"orders": groups.size(), "revenue": groups["revenue"].sum(), **sums})
    return totals.astype(float).round(4).reset_index()  # rounded, as the rows come in any order
