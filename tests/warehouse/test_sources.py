"""The same input rows give the same expected rows on every engine."""

import itertools
from datetime import date
from zoneinfo import ZoneInfo, available_timezones

import duckdb
import pandas as pd
import pytest
from sqlalchemy.exc import DBAPIError

from geoab_tasks.errors import ConfigError
from geoab_tasks.warehouse.databases import DuckDBFile
from geoab_tasks.warehouse.engines import get_database_error_message
from geoab_tasks.window import Window
from tests.support import insert_rows, make_market, run_query
from tests.warehouse.support import ENGINES, WarehouseFixture

WINDOW = Window.from_as_of(date(2026, 4, 1), "Europe/Helsinki", intraday=False)
LOCATIONS = {"location_id": ["007"], "name": ["NA"], "latitude": [60.2], "longitude": [24.9]}


@pytest.fixture(params=ENGINES)
def shop(request, store, tmp_path):
    return WarehouseFixture(request.param, store, tmp_path)


def parse_utc(*times):
    return pd.to_datetime(list(times), utc=True, format="ISO8601")


def list_rows(frame, *columns):
    cells = frame[list(columns)].astype(object)
    return sorted(map(tuple, cells.where(cells.notna(), None).to_numpy()), key=str)


def read_daily_orders(shop, **settings):
    with shop.open(**settings) as sources:
        frame = sources.read(
            "daily_orders",
            sources.require("orders", "daily_orders"),
            sources.find("location_map"),
            start=WINDOW.get_start(30),
            cutoff=WINDOW.cutoff,
            first_day=WINDOW.get_first_day(30),
            as_of=WINDOW.date,
        )
    frame["date"] = frame["date"].dt.strftime("%m-%d")
    return list_rows(frame, "date", "location_id", "orders", "revenue")


def read_locations(shop):
    with shop.open() as sources:
        return sources.read("locations", sources.require("locations"))


def test_orders_count_on_their_local_day_net_of_earlier_cancellations(shop):
    orders = [
        ("1", "2026-03-28 21:59", 10.0, None, None),  # 23:59 in winter time
        ("2", "2026-03-28 22:00", 20.0, None, 5.0),
        ("3", "2026-03-29 20:59", 40.0, "2026-04-02", None),  # cancelled only after as_of
        ("4", "2026-03-29 21:00", 80.0, None, None),  # midnight in summer time
        ("5", "2026-03-30 10:00", 160.0, "2026-03-31", None),
        ("6", "2026-03-31 21:00", 320.0, None, None),  # as_of itself
    ]
    ids, times, amounts, cancelled, refunds = zip(*orders, strict=True)
    table = {
        "order_id": ids,
        "location_id": "007",
        "ordered_at": parse_utc(*times),
        "amount": amounts,
    }
    shop.add("orders", table | {"cancelled_at": parse_utc(*cancelled), "refunded_amount": refunds})
    assert read_daily_orders(shop) == [
        ("03-28", "007", 1, 10),
        ("03-29", "007", 2, 55),
        ("03-30", "007", 1, 80),
    ]


def test_naive_timestamps_require_source_timezone(shop):
    times = pd.to_datetime(["2026-03-10 17:59", "2026-03-10 18:00"])
    shop.add("orders", {"order_id": [1, 2], "location_id": 5, "ordered_at": times})
    with pytest.raises(ConfigError, match=r"'ordered_at'.*timezone ="):
        read_daily_orders(shop)
    shop.sources["orders"]["timezone"] = "America/New_York"
    assert read_daily_orders(shop) == [("03-10", "5", 1, None), ("03-11", "5", 1, None)]


def test_market_timezone_named_like_abbreviation_keeps_dst(shop):
    shop.add(
        "orders", {"order_id": [1], "location_id": "a", "ordered_at": parse_utc("2026-03-30 22:30")}
    )
    assert read_daily_orders(shop, timezone="CET") == [("03-31", "a", 1, None)]


@pytest.mark.parametrize("timezone", ["CET", "EET", "MET", "WET"])
def test_source_timezone_named_like_abbreviation_keeps_dst(shop, timezone):
    utc_times = parse_utc("2026-03-30 23:30", "2026-03-31 00:30")
    local_times = utc_times.tz_convert(timezone).tz_localize(None)
    orders = {"order_id": [1, 2], "location_id": "a", "ordered_at": local_times}
    shop.add("orders", orders, timezone=timezone)
    assert read_daily_orders(shop, timezone="UTC") == [
        ("03-30", "a", 1, None),
        ("03-31", "a", 1, None),
    ]


def test_postgres_reads_every_zone_name_as_python_does(store):
    abbreviations = set(run_query(store, "select abbrev from pg_timezone_abbrevs")["abbrev"])
    names = [name for name in available_timezones() if name.upper() in abbreviations]
    assert {"CET", "EET", "EST", "UTC"} < set(names)
    for name, instant in itertools.product(
        names, parse_utc("2026-01-15 12:00", "2026-07-15 12:00")
    ):
        local_time = run_query(
            store,
            "select cast(:instant as timestamptz) at time zone :timezone",
            instant=instant,
            timezone=make_market(timezone=name).timezone,
        )
        assert local_time.squeeze() == instant.tz_convert(ZoneInfo(name)).tz_localize(None), name


def test_refund_is_deducted_only_after_refunded_at(shop):
    orders = {
        "order_id": [1, 2, 3],
        "location_id": ["before", "after", "undated"],
        "ordered_at": parse_utc(*["2026-03-10 12:00"] * 3),
        "amount": 10.0,
        "refunded_amount": 4.0,
        "refunded_at": parse_utc("2026-03-31 20:59", "2026-03-31 21:00", None),
    }
    shop.add("orders", orders)
    expected = {"before": 6, "after": 10, "undated": 6}
    assert {
        location_id: revenue for _, location_id, _, revenue in read_daily_orders(shop)
    } == expected
    period = {"start": WINDOW.get_start(30), "cutoff": WINDOW.cutoff}
    with shop.open() as sources:
        relation = sources.require("orders")
        by_order = sources.read("customer_orders", relation, **period, stop=WINDOW.cutoff)
        assert dict(list_rows(by_order, "location_id", "revenue")) == expected
        assert sources.count_undated_refunds(relation, **period) == 1


def test_date_column_is_local_midnight(shop):
    days = [date(2026, 3, 31), date(2026, 4, 1)]
    shop.add("orders", {"order_id": [1, 2], "location_id": "a", "ordered_at": days})
    assert read_daily_orders(shop) == [("03-31", "a", 1, None)]


def test_float_codes_match_location_map(shop):
    day = date(2026, 3, 30)
    shop.add("daily_orders", {"date": day, "location_id": [100.0, 200.0, 9.0], "orders": [1, 2, 4]})
    shop.add("location_map", {"code": [100, 200], "location_id": "Helsinki"})
    assert read_daily_orders(shop) == [("03-30", "9", 4, None), ("03-30", "Helsinki", 3, None)]


def test_column_names_may_contain_special_characters(shop):
    unusual_names = {
        "location_id": "Id :market",
        "name": "100% $name ?",
        "steerable": "from_clause_of_locations",
    }
    table = pd.DataFrame(LOCATIONS | {"steerable": [0]}).rename(
        columns=unusual_names | {"latitude": "LATITUDE"}
    )
    shop.add("locations", table, columns=unusual_names)
    rows = list_rows(
        read_locations(shop), "location_id", "name", "latitude", "steerable", "population"
    )
    assert rows == [("007", "NA", 60.2, False, None)]


def test_duplicate_keys_are_counted(shop):
    shop.add("location_map", {"code": ["a", "a", "b", "c", "c"], "location_id": "x"})
    with shop.open() as sources:
        duplicates = sources.find_duplicate_keys(sources.find("location_map"))
    assert list_rows(duplicates, "example", "total") == [("a", 2), ("c", 2)]


@pytest.mark.parametrize(
    ("change", "expected_pattern"),
    [
        ({"columns": {"name": "nam"}}, "unknown column 'nam'. Did you mean 'name'"),
        ({"columns": {"latitude": "name"}}, "'name' has the type text, but must be a number"),
        ({"table": "absent"}, "sources.locations cannot be read: .*absent"),
        ({"table": "absent.parquet"}, "sources.locations cannot be read: .*absent"),
    ],
)
def test_invalid_mapping_error_names_column_or_table(shop, change, expected_pattern):
    shop.add("locations", LOCATIONS, **change)
    with pytest.raises(ConfigError, match=expected_pattern):
        read_locations(shop)


def test_inputs_of_one_query_must_share_a_database(store, tmp_path):
    shop = WarehouseFixture("duckdb", store, tmp_path)
    shop.add("daily_orders", {"date": [date(2026, 3, 30)], "location_id": "a", "orders": 1})
    insert_rows(store, "location_map", {"code": ["a"], "location_id": "b"})
    with pytest.raises(ConfigError, match="daily_orders and location_map"):
        read_daily_orders(shop)


@pytest.mark.parametrize(
    ("engine", "name"),
    [("postgres", "to_jsonb(name || ' :x 5%') #>> '{}'"), ("duckdb", "{'a': name || ' :x 5%'}.a")],
)
def test_source_query_uses_native_dialect(store, tmp_path, engine, name):
    shop = WarehouseFixture(engine, store, tmp_path)
    shop.add("locations", LOCATIONS)
    select = f'select location_id, {name} as name, latitude, longitude from "Shop locations" -- x'
    shop.sources["locations"] = {"query": select}
    assert read_locations(shop)["name"].tolist() == ["NA :x 5%"]


def test_parquet_glob_is_relative_to_home(store, tmp_path, monkeypatch):
    monkeypatch.setenv("GEOAB_HOME", str(tmp_path))
    (tmp_path / "locations").mkdir()
    pd.DataFrame(LOCATIONS).to_parquet(tmp_path / "locations/a.parquet")
    pd.DataFrame(LOCATIONS | {"population": [5]}).to_parquet(tmp_path / "locations/b.parquet")
    shop = WarehouseFixture("parquet", store, tmp_path)
    shop.sources["locations"] = {"table": "locations/*.parquet"}
    assert list_rows(read_locations(shop), "population") == [(5,), (None,)]


def test_duckdb_warehouse_is_opened_read_only(store, tmp_path):
    shop = WarehouseFixture("duckdb", store, tmp_path)
    shop.add("locations", LOCATIONS)
    before = shop.warehouse.path.read_bytes()
    assert len(read_locations(shop)) == 1
    assert shop.warehouse.path.read_bytes() == before

    with duckdb.connect(shop.warehouse.path), pytest.raises(DBAPIError) as raised:
        read_locations(shop)
    assert "database" in get_database_error_message(raised.value)

    shop.warehouse = DuckDBFile(tmp_path / "misspelt.duckdb")
    with pytest.raises(ConfigError, match=r"misspelt\.duckdb does not exist"):
        read_locations(shop)
    assert not shop.warehouse.path.exists()
