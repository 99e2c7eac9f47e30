"""Extraction under DST transitions, source schema changes and minimal privileges."""

import datetime as dt
import time

import pandas as pd
import psycopg2
import pytest
from sqlalchemy.exc import DBAPIError

from geoab_tasks.errors import ConfigError, GeoabError
from geoab_tasks.geo.pipeline.extraction import read_staged_daily
from geoab_tasks.runs.extraction import open_run
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from tests.faults.support import AS_OF, publish, read_totals, start_validated_run
from tests.support import execute_sql, make_market, run_query

MARKET = make_market(
    sources={"orders": {"table": "shop.orders"}, "locations": {"table": "shop.locations"}}
)
CREATE_SHOP_SQL = """
create schema shop;
create table shop.locations as
select '1' as location_id, 'A' as name, 60 as latitude, 25 as longitude;
create table shop.orders as
select row_number() over () as order_id, '1' as location_id, ordered_at
from generate_series(timestamptz '2026-03-01 00:00+02', '2026-11-01', '1 hour') as ordered_at
"""


@pytest.fixture
def shop(store):
    """A store that is also a warehouse, with one order per hour."""
    execute_sql(store, CREATE_SHOP_SQL)
    return store


@pytest.fixture
def process_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Los_Angeles")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("process_zone")
@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_dates_use_market_timezone_regardless_of_process_and_session(shop, day, hours):
    settings = ("timezone = 'Asia/Kathmandu'", "datestyle = 'German'")
    execute_sql(
        shop, ";".join(f"alter database {shop.url.database} set {setting}" for setting in settings)
    )
    as_of = dt.date.fromisoformat(day) + dt.timedelta(days=1)

    run = start_validated_run(shop, as_of, market=MARKET)
    publish(run)

    orders = read_staged_daily(run).set_index("date")["orders"]
    assert orders.index[-1] == pd.Timestamp(day)
    assert list(orders[-2:]) == [24, hours]
    assert open_run(shop, run.extraction_id).window == run.window
    assert run_query(shop, "select as_of from geoab.current_runs").squeeze().date() == as_of


@pytest.mark.parametrize(
    ("change", "expected_pattern"),
    [
        ("drop column ordered_at", "unknown column 'ordered_at'"),
        ("alter column ordered_at type text", "'ordered_at' has the type text"),
        ("alter column ordered_at type timestamp", "'ordered_at'.*timezone ="),
        ("rename to gone", r"markets\.fi\.sources\.orders.*shop\.orders"),
    ],
)
def test_source_schema_change_is_named_and_published_rows_remain(shop, change, expected_pattern):
    publish(start_validated_run(shop, market=MARKET))
    execute_sql(shop, f"alter table shop.orders {change}")
    with pytest.raises(ConfigError, match=expected_pattern):
        start_validated_run(shop, market=MARKET)
    assert read_totals(shop) == [24]


def test_column_names_match_case_insensitively(shop):
    execute_sql(shop, 'alter table shop.orders rename ordered_at to "Ordered_At"')
    publish(start_validated_run(shop, market=MARKET))
    assert read_totals(shop) == [24]


def test_lost_warehouse_connection_raises_retryable_error(shop):
    terminating_query = "select * from shop.orders where pg_terminate_backend(pg_backend_pid())"
    market = make_market(sources=MARKET.sources | {"orders": {"query": terminating_query}})
    with pytest.raises((DBAPIError, psycopg2.Error)) as raised:
        start_validated_run(shop, market=market)
    assert not isinstance(raised.value, GeoabError)


def test_documented_privileges_are_sufficient(server, shop):
    admin = create_postgres_engine(get_embedded_url(server, "least_privileges"))
    execute_sql(
        admin,
        """create role geoab_writer login;
        create schema geoab authorization geoab_writer;
        create schema source authorization geoab_writer""",
    )
    execute_sql(
        shop,
        f"""create role geoab_reader login;
        alter role geoab_reader set default_transaction_read_only = on;
        revoke temporary on database {shop.url.database} from public;
        grant usage on schema shop to geoab_reader;
        grant select on shop.orders, shop.locations to geoab_reader""",
    )
    results = create_postgres_engine(admin.url.set(username="geoab_writer"))
    warehouse = create_postgres_engine(shop.url.set(username="geoab_reader"))

    publish(start_validated_run(results, AS_OF, market=MARKET, warehouse=warehouse))
    assert read_totals(results) == [24]
