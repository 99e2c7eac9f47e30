from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sqlalchemy import inspect

from geoab_tasks.config.inputs import INPUTS
from geoab_tasks.errors import ConfigError, DataError
from geoab_tasks.loading import LoadOptions, load
from geoab_tasks.loading.schema import NOT_NULL_COLUMNS
from tests.support import make_market, run_query

MARKET = make_market()
DAILY = pd.DataFrame({"date": ["2026-01-31"], "location_id": "a", "orders": 1.5})


def make_orders(*amounts, **columns):
    rows = {"order_id": range(len(amounts)), "location_id": "007", "ordered_at": "2026-01-31 12:00"}
    return pd.DataFrame(rows | {"amount": amounts} | columns)


def make_bookings(ids, **extras):
    rows = {"booking_id": ids, "user_id": "u", "booked_at": "2026-01-31", "amount": 1}
    return pd.DataFrame(rows | extras)


def get_row_counts(loaded):
    return loaded.added, loaded.replaced, loaded.unchanged


def query_orders(store):
    return run_query(store, "select *, xmin::text from source.orders order by market, order_id")


def test_rows_are_added_replaced_or_unchanged(store):
    assert get_row_counts(load(store, MARKET, "orders", make_orders(1, 2, None))) == (3, 0, 0)
    assert get_row_counts(load(store, MARKET, "orders", make_orders(1, 5, None, 7))) == (1, 1, 2)
    rows = query_orders(store)
    assert rows["amount"].fillna(0).tolist() == [1, 5, 0, 7]
    assert set(rows["location_id"]) == {"007"}
    assert set(rows["ordered_at"]) == {pd.Timestamp("2026-01-31 10:00Z")}


def test_second_load_writes_nothing(store):
    load(store, MARKET, "orders", make_orders(0.1, 1e-7))
    before = query_orders(store)
    assert get_row_counts(load(store, MARKET, "orders", make_orders(0.1, 1e-7))) == (0, 0, 2)
    pd.testing.assert_frame_equal(query_orders(store), before)


def test_absent_column_preserves_stored_values(store):
    load(store, MARKET, "orders", make_orders(1, user_id="u1"))
    load(store, MARKET, "orders", make_orders(2))
    assert query_orders(store)[["amount", "user_id"]].to_numpy().tolist() == [[2, "u1"]]


def test_replace_deletes_only_target_market(store):
    load(store, MARKET, "orders", make_orders(1, 2))
    load(store, make_market(name="se"), "orders", make_orders(3))
    assert load(store, MARKET, "orders", make_orders(4), LoadOptions(replace=True)).removed == 2
    assert query_orders(store)["amount"].tolist() == [4, 3]


def test_failed_or_interrupted_load_rolls_back(store):
    def raise_on_copy(step):
        if step.startswith("copying"):
            raise KeyboardInterrupt

    load(store, MARKET, "orders", make_orders(1, 2))
    before = query_orders(store)
    with pytest.raises(DataError, match="oops"):
        load(store, MARKET, "orders", make_orders("5", "oops"), LoadOptions(replace=True))
    with pytest.raises(KeyboardInterrupt):
        load(
            store,
            MARKET,
            "orders",
            make_orders(5),
            LoadOptions(replace=True),
            progress=raise_on_copy,
        )
    pd.testing.assert_frame_equal(query_orders(store), before)


def test_concurrent_loads_are_serialized(store):
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda _: load(store, MARKET, "orders", make_orders(1, 2)), range(3))
    assert sorted(map(get_row_counts, results)) == [(0, 0, 2), (0, 0, 2), (2, 0, 0)]


def test_orders_and_daily_orders_are_mutually_exclusive(store):
    load(store, MARKET, "orders", make_orders(1))
    with pytest.raises(DataError, match=r"has orders.*--replace"):
        load(store, MARKET, "daily-orders", DAILY)
    load(store, MARKET, "daily-orders", DAILY, LoadOptions(replace=True))
    assert query_orders(store).empty
    rows = run_query(store, "select date::text, orders from source.daily_orders")
    assert rows.to_numpy().tolist() == [["2026-01-31", 1.5]]


def test_input_with_warehouse_source_raises(store):
    market = make_market(sources={"orders": {"table": "shop.orders"}})
    with pytest.raises(ConfigError, match=r"markets\.fi\.sources\.orders"):
        load(store, market, "orders", make_orders(1))


def test_small_file_does_not_change_exclusion_reason(store):
    def query_extra_columns():
        sql = "select name from source.extra_columns where left_out_because is null"
        return run_query(store, sql)["name"].tolist()

    load(
        store,
        MARKET,
        "bookings",
        make_bookings(range(99), tier="a", note=[*map("n{}".format, range(99))]),
    )
    load(store, MARKET, "bookings", make_bookings([100], tier="b", note="n"))
    assert query_extra_columns() == ["tier"]
    stored = run_query(store, "select extras from source.bookings where booking_id = '100'")
    assert stored["extras"].tolist() == ['{"tier": "b"}']
    load(store, MARKET, "bookings", make_bookings([100], note="n"), LoadOptions(extras=("note",)))
    assert query_extra_columns() == ["note"]


@pytest.mark.parametrize("spec", INPUTS.values(), ids=INPUTS)
def test_not_null_columns_match_table_schema(create_store, spec):
    columns = inspect(create_store()).get_columns(spec.name, "source")
    not_null = {
        column["name"] for column in columns if not (column["nullable"] or column["default"])
    }
    assert not_null == {"market", *spec.key, *NOT_NULL_COLUMNS.get(spec.name, ())}


def test_cli_passes_options_to_load(migrated_geoab, tmp_path):
    geoab = migrated_geoab
    path = tmp_path / "orders.csv"
    path.write_text(
        "order_id,location_id,ordered_at,amount,currency,status,refund\n"
        "1,s1,2026-01-31,10,EUR,F,n.a.\n2,s1,2026-01-31,100,SEK,F,\n3,s1,2026-01-31,7,EUR,X,\n"
    )
    geoab("init", "--market", "fi", "--timezone", "Europe/Helsinki")
    command = ["load", "orders", path, "--market", "fi", "--ignore-column", "refund"]
    assert "SEK=RATE" in geoab(*command, "--exchange-rate", "SEK=RATE", fails=True)
    options = "--exchange-rate SEK=0.09 --cancelled-status X --id-prefix web --on-conflict replace"
    assert "3 added" in geoab(*command, *options.split())
    rows = geoab.sql("select order_id, amount from source.orders where cancelled_at is null")
    assert rows.astype({"amount": float}).to_numpy().tolist() == [["web:1", 10], ["web:2", 9]]
