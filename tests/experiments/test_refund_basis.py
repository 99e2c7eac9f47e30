"""A readout's revenue is net of the refunds known at its as_of, or says that it is not."""

import pandas as pd
import pytest

from tests.experiments.support import MARKET, SPLIT, START, Shop, build_daily, get_test_date
from tests.support import insert_rows

REFUND = 5.0


@pytest.mark.parametrize(
    ("refunded_at", "deducted", "basis"),
    [
        (get_test_date(40), 0.0, "net of refunds"),
        (None, REFUND, "net of refunds (including any after as_of)"),
    ],
)
def test_a_backfill_and_a_later_refund(store, refunded_at, deducted, basis):
    totals = build_daily()
    orders = totals[["location_id"]].assign(
        order_id=totals.index.astype(str),
        ordered_at=totals["date"] + pd.Timedelta(hours=12),
        amount=totals["revenue"] + 100,
        refunded_amount=REFUND,
        refunded_at=refunded_at,
    )
    insert_rows(store, "locations", MARKET.locations)
    insert_rows(store, "orders", orders)
    shop = Shop(store)
    shop.launch(metric="revenue")
    shop.read_out(get_test_date(28))

    is_in_test = totals["date"].between(pd.Timestamp(START), pd.Timestamp(get_test_date(27)))
    treated = orders[is_in_test & orders["location_id"].isin(SPLIT.test_locations)]
    result = shop.read_current("revenue").squeeze()
    assert result["observed"] == pytest.approx((treated["amount"] - deducted).sum())
    assert result["basis"] == basis
