"""Extraction and validation of a user's own tables, which have no key constraints."""

import json

import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.geo.pipeline.extraction import extract_orders, read_staged_daily
from geoab_tasks.geo.pipeline.suites import build_order_checks
from geoab_tasks.runs.audit import audit_extraction
from geoab_tasks.runs.publish import open_partition
from tests.geo.support import read_failing_row_counts
from tests.support import execute_sql, make_market, run_query, run_tasks

AS_OF = "2026-04-11"
SHOP = """
create table locations as
select 'p' || n as location_id, 'Town ' || n as name, 60.0 + n as latitude, 25.0 as longitude
from generate_series(1, 4) as n;

create table orders as
select
    concat_ws('-', day, town, n) as order_id, 'p' || town as location_id,
    timestamptz '2026-01-01 09:00Z' + make_interval(days => day, mins => n) as ordered_at,
    10.0 as amount, null::timestamptz as cancelled_at, 0.0 as refunded_amount
from generate_series(0, 99) as day, generate_series(1, 4) as town, generate_series(1, 50) as n;

create table codes as select '00100' as code, 'p1' as location_id;
"""
TABLES = {"locations": "locations", "orders": "orders", "location_map": "codes"}


@pytest.fixture
def shop(store):
    execute_sql(store, SHOP)
    return store


def extract_and_publish(store, as_of=AS_OF):
    def publish(run):
        with open_partition(run):
            pass

    return run_tasks(
        store,
        "geo",
        as_of,
        lambda run, sources: extract_orders(run, sources, history_days=730),
        lambda run: audit_extraction(run, build_order_checks(run)),
        publish,
        market=make_market(sources={name: {"table": table} for name, table in TABLES.items()}),
    )


def test_clean_data_has_no_findings_and_row_order_does_not_matter(shop):
    first = extract_and_publish(shop).read_extraction()
    execute_sql(shop, "create table t as table orders order by random(); truncate orders")
    execute_sql(shop, "insert into orders table t")
    assert extract_and_publish(shop).read_extraction().input_hash == first.input_hash
    assert (read_failing_row_counts(shop), first.warnings) == ({}, [])


def test_orders_count_by_local_day_net_of_what_was_known_at_as_of(shop):
    execute_sql(
        shop,
        """
        insert into orders values
            ('late evening', 'p1', '2026-04-09 21:30Z', 7, null, 2),
            ('by postcode', '00100', '2026-04-10 12:00Z', 100, null, null),
            ('cancelled', 'p1', '2026-04-10 12:00Z', 1000, '2026-04-10 20:59Z', null),
            ('cancelled later', 'p1', '2026-04-10 12:00Z', 10000, '2026-04-10 21:00Z', null),
            ('too late', 'p1', '2026-04-10 21:00Z', 100000, null, null)
        """,
    )
    daily = (
        read_staged_daily(extract_and_publish(shop)).set_index(["location_id", "date"]).loc["p1"]
    )
    assert daily.loc["2026-04-09"].tolist() == [50, 500]
    assert daily.loc["2026-04-10"].tolist() == [53, 500 + 5 + 100 + 10000]
    assert str(daily.index.max().date()) == "2026-04-10"


def test_a_few_invalid_rows_pass_with_a_count(shop):
    execute_sql(
        shop,
        """
        update orders set location_id = 'Atlantis' where order_id like '5-1-%';
        update orders set location_id = null where order_id = '6-1-1';
        update orders set cancelled_at = ordered_at where order_id in ('7-1-1', '7-1-2');
        update orders set ordered_at = null where order_id = '8-1-1';
        update orders set amount = null where order_id = '8-1-2';
        update orders set order_id = '' where order_id in ('9-1-1', '9-1-2', '9-1-3');
        delete from orders where order_id like '30-%';
        update locations set latitude = null where location_id = 'p4'
        """,
    )
    daily = read_staged_daily(extract_and_publish(shop))
    assert read_failing_row_counts(shop) == {
        "known_places": 51,
        "cancelled": 2,
        "dated_rows": 1,
        "amounts": 1,
        "complete_rows": 3,
        "missing_days": 1,
        "coordinates": 1,
    }
    assert daily["orders"].sum() == 20_000 - 51 - 2 - 1 - 200
    assert "Atlantis" in " ".join(json.loads(run_query(shop, "table geoab.runs")["warnings"][0]))


def test_a_jump_in_coverage_is_reported_with_its_date(shop):
    execute_sql(shop, "delete from orders where location_id > 'p2' and ordered_at < '2026-02-19'")
    (warning,) = extract_and_publish(shop).read_extraction().warnings
    assert "rose" in warning
    assert warning.startswith("2026-02-19")


def test_a_holiday_that_was_as_low_last_year_is_not_taken_for_a_half_loaded_day(shop):
    execute_sql(
        shop,
        """
        delete from orders where order_id like '99-%' and location_id <> 'p1';
        insert into orders (order_id, location_id, ordered_at, amount)
        select 'old' || order_id, location_id, ordered_at - interval '365 days', amount from orders;
        insert into orders (order_id, location_id, ordered_at, amount)
        select 'gap' || day, 'p1', timestamptz '2025-04-11 09:00Z' + day * interval '1 day', 1
        from generate_series(0, 264) as day
        """,
    )
    assert extract_and_publish(shop).read_extraction().is_valid


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("truncate orders", "has_orders"),
        ("truncate locations", "has_locations"),
        ("insert into locations values (' ', 'x', 1, 1)", "location_ids: 1 of 5"),
        ("insert into locations values ('p2', 'x', 1, 1)", "unique_locations: 2 of 5.*p2"),
        ("update locations set latitude = 95 where name = 'Town 1'", "latitude_range: 1 of 4 .*95"),
        ("update locations set longitude = 200", "longitude_range: 4 of 4"),
        ("insert into orders table orders limit 2", "unique_orders: 2 .*0-1-"),
        ("insert into codes values ('00100', 'p2')", "unique_map_codes: 1 .*00100"),
        (
            "update orders set order_id = null where location_id = 'p1'",
            "complete_rows: 5,000 of 20,000",
        ),
        ("delete from locations where location_id = 'p3'", "known_places: 5,000 of 20,000.*p3"),
        ("delete from orders where ordered_at > '2026-04-06'", "freshness: .*2026-04-05"),
        ("delete from orders where order_id like '3_-%'", "missing_days: 10 of 100 .*2026-01-31"),
        (
            "delete from orders where ordered_at > '2026-04-10 09:25Z'",
            "whole_last_day: .* 100 orders",
        ),
        ("delete from orders where ordered_at < '2026-03-12'", "history: .* 30 days"),
    ],
)
def test_bad_data_stops_the_run_and_leaves_what_was_published(shop, statement, message):
    extract_and_publish(shop)
    published = run_query(shop, "table geoab.runs")
    execute_sql(shop, statement)
    with pytest.raises(DataError, match=message):
        extract_and_publish(shop)
    assert run_query(shop, "table geoab.runs").equals(published)
    assert len(run_query(shop, "select * from geoab.validation_results where not passed"))
