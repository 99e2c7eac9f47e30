"""Named metrics, weekly rows and groupings, from files and tables to the staged frames."""

import datetime as dt

import pandas as pd
import pytest
from pydantic import ValidationError

from geoab_tasks.errors import ConfigError, DataError, GeoabError
from geoab_tasks.geo.data.locations import list_groupings
from geoab_tasks.geo.pipeline.artifacts import ORDER_SOURCE
from geoab_tasks.geo.pipeline.extraction import (
    extract_orders,
    read_locations,
    read_orders,
    read_staged_daily,
)
from geoab_tasks.geo.pipeline.input_check import check_geo_inputs
from geoab_tasks.geo.pipeline.segment_orders import read_orders_by_segment
from geoab_tasks.loading import LoadOptions, load
from geoab_tasks.warehouse.sources import open_sources
from geoab_tasks.window import Window
from tests.support import make_market, run_tasks
from tests.warehouse.support import WarehouseFixture

METRICS = {
    "margin": {"sum": "Margin", "money": True},
    "coupons": {"count": "coupon"},
    "gifts": {"count": "is_gift"},
    "spring": {"count": "coupon", "equals": "it's SPRING"},
    "new_customers": {"first_orders": True},
}


def to_instants(*days):
    return pd.to_datetime([day and f"2026-03-{day:02} 12:00Z" for day in days], utc=True)


ORDERS = pd.DataFrame(
    {
        "order_id": list("123456"),
        "location_id": "a",
        "user_id": ["u1", "u1", "u2", "u2", None, "u3"],
        "ordered_at": to_instants(1, 10, 10, 11, 11, 20),
        "cancelled_at": to_instants(None, None, 15, None, None, None),
        "Margin": [1.0, 2, 4, 8, -16, 32],
        "coupon": ["X", "It's spring", "Y", "no", None, "X"],
        "is_gift": [True, False, True, True, False, True],
    }
)
FRIDAYS = pd.date_range("2026-01-02", periods=6, freq="7D")
WEEKS = pd.DataFrame({"date": FRIDAYS.date, "location_id": "a", "orders": range(1, 7)})


@pytest.fixture(params=["file", "postgres", "duckdb"])
def add_input(request, store, tmp_path):
    """A function that loads or maps an input, and returns a context manager of the sources."""

    def add_input(name, rows, source_settings=None, **settings):
        if request.param == "file":
            market, period = make_market(**settings), (source_settings or {}).get("period")
            load(store, market, name, rows, LoadOptions(period=period))
            return open_sources(market, store=store, warehouse=store)
        shop = WarehouseFixture(request.param, store, tmp_path)
        shop.add(name, rows, **source_settings or {})
        return shop.open(**settings)

    return add_input


def read_window(sources, as_of, history_days):
    window = Window.from_as_of(as_of, "Europe/Helsinki")
    return read_orders(sources, window, history_days, required_metrics=METRICS)[0]


def read_loaded(store, market, as_of="2026-04-01", history_days=200):
    with open_sources(market, store=store, warehouse=store) as sources:
        return read_window(sources, as_of, history_days)


def test_metrics_follow_cutoff_and_cancellations(add_input):
    with add_input("orders", ORDERS, metrics=METRICS) as sources:
        before, after = (read_window(sources, f"2026-03-{day}", 9) for day in (14, 16))
    # Order 3 is cancelled on the 15th, which makes order 4 the first of its user.
    assert before[list(METRICS)].to_numpy().tolist() == [[6, 2, 1, 1, 1], [-8, 0, 1, 0, 0]]
    assert after[list(METRICS)].to_numpy().tolist() == [[2, 1, 0, 1, 0], [-8, 0, 1, 0, 1]]


@pytest.mark.parametrize(
    ("metric", "rows", "message"),
    [
        ({"sum": "Margn"}, ORDERS, "'Margn'"),
        ({"sum": "coupon"}, ORDERS, "'coupon'.* a number"),
        ({"first_orders": True}, ORDERS.drop(columns="user_id"), "requires a user_id"),
        (
            {"first_orders": True},
            pd.concat([ORDERS[:4], *[ORDERS[4:5]] * 30]).assign(order_id=range(34)).drop(index=3),
            "no order has a user_id on 1 day from 2026-03-11",
        ),
        (
            {"sum": "Margin"},
            ORDERS.assign(Margin=[1, None, None, 1, 1, 1]),
            "blank in 1 row of orders from 2026-03-10 .*blank_is_zero",
        ),
    ],
)
def test_unusable_metric_fails_check(add_input, metric, rows, message):
    with (
        pytest.raises(GeoabError, match=message),
        add_input("orders", rows, metrics={"m": metric}) as sources,
    ):
        check_geo_inputs(sources, make_market(metrics={"m": metric}))


def test_metric_must_be_loaded_for_every_row(store):
    market = make_market(metrics={"margin": {"sum": "margin", "blank_is_zero": True}})
    load(store, make_market(), "orders", ORDERS[:2])
    load(store, market, "orders", ORDERS[2:])
    with pytest.raises(DataError, match="not loaded for 2 rows of orders from 2026-03-01"):
        read_loaded(store, market)
    load(store, market, "orders", ORDERS[:2].assign(Margin=[None, 2]))
    load(store, make_market(metrics={"gifts": METRICS["gifts"]}), "orders", ORDERS)
    assert read_loaded(store, market)["margin"].tolist() == [0, 2, -8, 32]


@pytest.mark.parametrize("file_order", [(0, 1, 2, 0, 1, 2), (2, 0, 1, 1)])
def test_lines_of_later_files_add_to_a_sum(store, file_order):
    market = make_market(metrics={"units": {"sum": "quantity"}})
    lines = pd.DataFrame(
        {"sku": list("wxyw"), "amount": [10, 20, 40, -10], "quantity": [1, 2, 4, -1]}
    )
    lines = lines.assign(order_id="1", location_id="a", ordered_at=to_instants(1, 1, 1, 5))
    for index in file_order:
        load(store, market, "orders", (lines[:2], lines[2:3], lines[3:])[index])
    assert read_loaded(store, market)[["revenue", "units"]].to_numpy().tolist() == [[60, 6]]


def test_day_with_only_a_named_metric_is_staged(store):
    market = make_market(metrics={"sign-ups": {"sum": "sign ups"}})
    daily = {"date": pd.date_range("2026-03-01", periods=3), "location_id": "a"}
    daily |= {"orders": [1, 0, 0], "Sign-ups": [0, 5, 0]}
    load(store, market, "daily-orders", pd.DataFrame(daily))

    def extract(run, sources):
        extract_orders(run, sources, history_days=30)

    run = run_tasks(store, "geo", "2026-03-04", extract, market=market)
    assert read_staged_daily(run)[["orders", "sign-ups"]].to_numpy().tolist() == [[1, 0], [0, 5]]
    assert run.read_json(ORDER_SOURCE).metrics == ("orders", "sign-ups")
    with pytest.raises(ConfigError, match="has daily totals"):
        read_loaded(store, make_market(metrics={"gifts": METRICS["gifts"]}))


def test_segments_have_named_metrics(store):
    market = make_market(metrics=METRICS)
    load(store, market, "orders", ORDERS)
    members, frames = pd.DataFrame({"user_id": ["u1", "u2"], "segment_id": [1, 2]}), []
    days = {"first_day": dt.date(2026, 3, 5), "last_day": dt.date(2026, 3, 15)}

    def extract(run, sources):
        extract_orders(run, sources, history_days=30)
        as_of = days["first_day"]
        frames.append(read_orders_by_segment(run, sources, members, members_as_of=as_of, **days))

    run_tasks(store, "geo", "2026-03-16", extract, market=market)
    totals = frames[0].set_index("segment_id").loc[[1, 2], ["margin", "new_customers"]]
    assert totals.to_numpy().tolist() == [[2, 0], [8, 1]]


def test_only_whole_weeks_are_read(add_input):
    with add_input("daily_orders", WEEKS, {"period": "week-ending"}) as sources:
        complete, incomplete = (read_window(sources, f"2026-01-{day}", 28) for day in (31, 30))
        late_start = read_window(sources, "2026-01-31", 27)
        description = check_geo_inputs(sources, make_market())
        with pytest.raises(DataError, match="duration_days=30 must be whole weeks"):
            check_geo_inputs(sources, make_market(geo={"duration_days": 30}))
    assert complete["date"].tolist() == list(FRIDAYS[1:5] - pd.Timedelta(days=6))
    assert complete["orders"].tolist() == [2, 3, 4, 5]
    assert incomplete["orders"].tolist() == [2, 3, 4]
    assert late_start["orders"].tolist() == [3, 4, 5]
    assert description.startswith("weekly rows, Saturday to Friday")


def test_weekly_dates_require_a_period(add_input):
    with pytest.raises(DataError, match="week-ending"), add_input("daily_orders", WEEKS) as sources:
        check_geo_inputs(sources, make_market())


def test_weekly_period_rejects_daily_rows(add_input):
    daily = WEEKS.assign(date=pd.date_range("2026-01-02", periods=6).date)
    with (
        pytest.raises(DataError, match="one weekday"),
        add_input("daily_orders", daily, {"period": "week"}) as sources,
    ):
        check_geo_inputs(sources, make_market())


def test_weekly_spend_is_spread_over_its_days(add_input):
    spend = WEEKS[:1].drop(columns="orders").assign(channel="tv", cost=10)
    with add_input("spend", spend, {"period": "week-ending"}) as sources:
        days = {"first_day": dt.date(2025, 1, 1), "as_of": dt.date(2027, 1, 1)}
        rows = sources.read("spend", sources.find("spend"), **days)
    assert sorted(rows["date"]) == list(pd.date_range(end=FRIDAYS[0], periods=7))
    assert rows["cost"].tolist() == pytest.approx([10 / 7] * 7)


def test_later_files_must_continue_the_stored_weeks(store):
    market = make_market()
    load(store, market, "daily-orders", WEEKS[:5], LoadOptions(period="week-ending"))
    load(store, market, "daily-orders", WEEKS[5:])
    assert read_loaded(store, market)["date"].tolist() == list(FRIDAYS - pd.Timedelta(days=6))
    for period, message in ("day", "cannot have both"), ("week", "stored weeks begin on a Sat"):
        with pytest.raises(DataError, match=message):
            load(store, market, "daily-orders", WEEKS, LoadOptions(period=period))
    load(store, market, "daily-orders", WEEKS, LoadOptions(period="week", replace=True))
    assert read_loaded(store, market)["date"].tolist() == list(FRIDAYS)


def test_spend_dated_on_the_last_day_of_the_stored_weeks_requires_a_period(store):
    load(store, make_market(), "daily-orders", WEEKS, LoadOptions(period="week-ending"))
    spend = pd.DataFrame({"Week": FRIDAYS.date, "location_id": "a", "channel": "tv", "cost": 7})
    options = LoadOptions(columns={"date": "Week"})
    with pytest.raises(DataError, match=r"each a Friday.*--period week-ending"):
        load(store, make_market(), "spend", spend, options)
    saturdays = (FRIDAYS - pd.Timedelta(days=6)).date
    load(store, make_market(), "spend", spend.assign(Week=saturdays), options)


LOCATIONS = pd.DataFrame({"location_id": ["a", "b"], "name": "x", "latitude": 1, "longitude": 2})


def test_groupings_are_read_with_their_region_ids(add_input):
    rows = LOCATIONS.assign(area=["01", " "], area_google_id=[20001.0, None])
    with add_input("locations", rows, {"extra_columns": ["area"]}) as sources:
        locations = read_locations(sources, pd.DataFrame())
    assert list_groupings(locations) == ("area",)
    values = locations[["area", "area_google_id"]].fillna("blank").to_numpy().tolist()
    assert values == [["01", "20001"], ["blank", "blank"]]


def test_later_file_keeps_the_groupings_that_it_lacks(store):
    load(store, make_market(), "locations", LOCATIONS.assign(state="HE", dma="1"))
    load(store, make_market(), "locations", LOCATIONS.assign(dma="2"))
    with open_sources(make_market(), store=store, warehouse=store) as sources:
        locations = read_locations(sources, pd.DataFrame())
    assert locations[["state", "dma"]].to_numpy().tolist() == [["HE", "2"]] * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"geo": {"metric": "margn"}, "metrics": METRICS}, "Did you mean 'margin'"),
        ({"metrics": {"revenue": {"sum": "x"}}}, "reserved"),
        ({"metrics": {"a; b": {"sum": "x"}}}, "must begin with a letter"),
        ({"metrics": {"m": {"sum": "x", "count": "y"}}}, "exactly one"),
        ({"metrics": {"m": {"count": "y", "money": True}}}, "`money` requires `sum`"),
        ({"sources": {"orders": {"table": "t", "period": "week"}}}, "period is for"),
    ],
)
def test_invalid_settings_raise(settings, message):
    with pytest.raises(ValidationError, match=message):
        make_market(**settings)


def test_olist_has_one_first_order_per_customer(store, shared_data):
    path = shared_data / "olist" / "orders.csv.gz"
    market = make_market(metrics={"new_customers": METRICS["new_customers"]})
    load(store, market, "orders", path)
    orders = pd.read_csv(path).query("order_status not in ('canceled', 'unavailable')")
    first_days = pd.to_datetime(orders.groupby("user_id")["ordered_at"].min()).dt.normalize()
    expected = first_days[first_days.between("2018-01-01", "2018-07-31")].value_counts()
    daily = read_loaded(store, market, "2018-08-01", 212)
    assert daily.groupby("date")["new_customers"].sum().to_dict() == expected.to_dict()
