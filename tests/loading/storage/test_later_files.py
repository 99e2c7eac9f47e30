"""How a load interacts with the rows and state that earlier loads stored."""

from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.loading import LoadOptions, load
from geoab_tasks.simulation.order_lines import simulate_lines, sum_lines
from tests.loading.support import (
    get_note,
)
from tests.support import execute_sql, insert_rows, make_market, run_query

MARKET = make_market(timezone="UTC")


def load_orders(store, frame, **options):
    return load(store, MARKET, "orders", frame, LoadOptions(**options))


def query_amounts(store):
    sql = "select order_id, amount from source.orders where cancelled_at is null"
    return run_query(store, sql).set_index("order_id")["amount"].round(6).to_dict()


def make_orders(order_ids, amounts, **columns):
    defaults = {"location_id": "s1", "ordered_at": "2026-04-01 10:00"}
    return pd.DataFrame({"order_id": list(order_ids), "amount": amounts} | defaults | columns)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10_000), has_sku=st.booleans(), overlap=st.sampled_from([0, 1, 9]))
def test_file_split_at_any_row_loses_no_line(store, seed, has_sku, overlap):
    execute_sql(store, "delete from source.orders")
    lines = simulate_lines(seed, has_sku=has_sku, order_count=30)
    inner_rows = lines.index[lines["order_id"].duplicated()]
    cut = inner_rows[len(inner_rows) // 2]
    parts = [lines.iloc[: cut + overlap], lines.iloc[cut:]]
    load_orders(store, parts[0])
    with suppress(DataError):
        load_orders(store, parts[1])
        assert query_amounts(store) == sum_lines(lines)
    load_orders(store, parts[1], on_conflict="add")
    assert query_amounts(store) == sum_lines(lines)
    for part in parts:
        assert load_orders(store, part, on_conflict="add").replaced == 0
    assert load_orders(store, lines).replaced == 0


def test_new_products_extend_stored_order(store):
    load_orders(store, make_orders("abb", [5, 10, 20], sku=list("xyz")))
    loaded = load_orders(store, make_orders("bc", [20, 7], sku=list("wx")))
    assert query_amounts(store) == {"a": 5, "b": 50, "c": 7}
    assert get_note(loaded, "stored lines", "1 order_id")


def test_ambiguous_lines_require_on_conflict(store):
    load_orders(store, make_orders("abb", [5, 10, 20]))
    later_orders = make_orders("bc", [4, 7])
    with pytest.raises(DataError, match=r"'b'.*--on-conflict add.*--on-conflict replace"):
        load_orders(store, later_orders)
    assert query_amounts(store) == {"a": 5, "b": 30}
    load_orders(store, later_orders, on_conflict="replace")
    assert query_amounts(store) == {"a": 5, "b": 4, "c": 7}


@pytest.mark.parametrize("has_sku", [False, True])
def test_later_export_updates_and_removes_lines(store, has_sku):
    lines = simulate_lines(1, has_sku=has_sku)
    load_orders(store, lines)
    inner_rows = lines.index[lines["order_id"].duplicated()]
    lines.loc[inner_rows[10], "amount"] += 1
    lines = lines.drop(inner_rows[50])
    assert load_orders(store, lines).replaced == 2
    assert query_amounts(store) == sum_lines(lines)


@pytest.mark.parametrize("file_order", [(0, 1, 0, 1), (1, 0, 1, 0)])
def test_refund_in_other_file_applies_once(store, file_order):
    files = [
        make_orders("ab", [30, 8]),
        make_orders("ac", [-10, 4], ordered_at="2026-05-02 09:00"),
    ]
    for index in file_order:
        load_orders(store, files[index])
    assert query_amounts(store) == {"a": 20, "b": 8, "c": 4}
    times = run_query(store, "select ordered_at from source.orders where order_id = 'a'")
    assert times["ordered_at"].item() == pd.Timestamp("2026-04-01 10:00Z")


def test_continuation_lines_preserve_stored_total(store):
    load_orders(store, make_orders("a", [30]))
    load_orders(store, make_orders("ab", [None, 5], location_id=[None, "s2"]))
    assert query_amounts(store) == {"a": 30, "b": 5}
    stored = run_query(store, "select location_id from source.orders order by order_id")
    assert stored["location_id"].tolist() == ["s1", "s2"]


@pytest.mark.parametrize(
    "columns",
    [
        {"location_id": "s2", "ordered_at": "2026-04-01 10:00"},
        {"location_id": "s1", "ordered_at": "2026-04-01 11:07"},
        {"location_id": "s2", "ordered_at": "2026-06-01 11:07", "sku": list("xyz")},
    ],
)
def test_reused_ids_require_id_prefix(store, columns):
    load_orders(store, make_orders("123", [10, 20, 30]))
    second_shop = make_orders("123", [1, 2, 3], **columns)
    with pytest.raises(DataError, match="--id-prefix NAME"):
        load_orders(store, second_shop)
    load_orders(store, second_shop, id_prefix="outlet")
    expected = {"1": 10, "2": 20, "3": 30, "outlet:1": 1, "outlet:2": 2, "outlet:3": 3}
    assert query_amounts(store) == expected


@pytest.mark.parametrize("has_sku", [False, True])
def test_reload_with_other_timezone_replaces_orders(store, has_sku):
    lines = simulate_lines(2, has_sku=has_sku)
    load_orders(store, lines)
    assert load_orders(store, lines, timezone="Asia/Kolkata").replaced == 100
    assert query_amounts(store) == sum_lines(lines)


def test_lines_replace_orders_stored_without_line_records(store):
    lines = simulate_lines(3, has_sku=True)
    totals = lines.groupby("order_id", as_index=False).agg(
        {"location_id": "first", "ordered_at": "first", "amount": "sum"}
    )
    totals["ordered_at"] = totals["ordered_at"].dt.tz_localize("UTC")
    insert_rows(store, "orders", totals.round({"amount": 9}))
    load_orders(store, lines)
    assert query_amounts(store) == sum_lines(lines)


def test_later_status_cancels_stored_order(store):
    load_orders(store, make_orders("ab", [10, 20], status="shipped"))
    load_orders(store, make_orders("b", [20], status="canceled"))
    assert query_amounts(store) == {"a": 10}


def test_market_has_one_currency_across_files(store):
    load_orders(store, make_orders("a", ["€10"]))
    load_orders(store, make_orders("b", [5], Currency="eur"))
    yen_orders = make_orders("c", ["¥2000"])
    with pytest.raises(DataError, match=r"¥.*orders.*EUR.*--exchange-rate '¥=RATE'"):
        load_orders(store, yen_orders)
    spend = pd.DataFrame({"date": ["2026-04-01"], "location_id": "s1", "Cost (USD)": 1})
    options = LoadOptions(columns={"cost": "Cost (USD)"}, channel="tv")
    with pytest.raises(DataError, match="--exchange-rate USD=RATE"):
        load(store, MARKET, "spend", spend, options)
    load_orders(store, yen_orders, exchange_rates={"¥": 0.006})
    assert query_amounts(store) == {"a": 10, "b": 5, "c": 12}
    load_orders(store, yen_orders, replace=True)
    assert query_amounts(store) == {"c": 2000}


def test_market_max_bad_row_share_applies(store):
    frame = make_orders(map(str, range(50)), 1, ordered_at=[None] + ["2026-04-01"] * 49)
    with pytest.raises(DataError, match=r"1%.*max_bad_row_share"):
        load_orders(store, frame)
    lenient_market = make_market(validation={"max_bad_row_share": 0.03})
    assert load(store, lenient_market, "orders", frame).refused == 1


def test_location_name_uses_stored_spelling(store):
    insert_rows(store, "locations", {"location_id": ["Dayton, OH"]})
    frame = make_orders("ab", 1, City=["DAYTON", "Akron"], State="Ohio").drop(columns="location_id")
    load_orders(store, frame, columns={"location_id": "City+State"})
    stored = run_query(store, "select location_id from source.orders order by order_id")
    assert stored["location_id"].tolist() == ["Dayton, OH", "Akron, Ohio"]


def test_file_without_coordinates_preserves_stored_coordinates(store):
    with_coordinates = {
        "location_id": ["1"],
        "name": "Store 1",
        "latitude": 60.0,
        "longitude": 25.0,
    }
    load(store, MARKET, "locations", pd.DataFrame(with_coordinates))
    without_coordinates = pd.DataFrame(
        {"location_id": ["1", "2"], "name": ["Store 01", "Store 02"]}
    )
    load(store, MARKET, "locations", without_coordinates)
    stored = run_query(store, "select latitude from source.locations order by location_id")
    assert stored["latitude"].fillna(0).tolist() == [60, 0]


def test_personal_data_is_used_only_if_chosen(store):
    extra_column = {"input": "bookings", "name": ["surname"], "left_out_because": None}
    insert_rows(store, "extra_columns", pd.DataFrame(extra_column).astype("str"))
    bookings = {"booking_id": [1], "user_id": "u", "booked_at": "2026-04-01", "amount": 1}
    frame = pd.DataFrame(bookings | {"surname": "Aalto"})
    assert get_note(load(store, MARKET, "bookings", frame), "personal data", "surname")
    load(store, MARKET, "bookings", frame, LoadOptions(extras=("surname",)))
    assert get_note(load(store, MARKET, "bookings", frame), "in use", "surname")


def test_area_conflict_with_earlier_file_raises(store):
    def load_town(order_id, state):
        frame = make_orders(order_id, 1, Town="Dayton", State=state).drop(columns="location_id")
        load_orders(store, frame, columns={"location_id": "Town"})

    load_town("a", "OH")
    load_town("b", "Ohio")
    with pytest.raises(DataError, match=r"earlier file.*'Dayton'.*location_id=Town\+State"):
        load_town("c", "KY")
    assert query_amounts(store) == {"a": 1, "b": 1}
