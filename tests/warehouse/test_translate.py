"""Constructs that SQLGlot alone mistranslates. test_portability.py covers the real queries."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from geoab_tasks.warehouse.translate import translate

TO_LOCAL = "t at time zone :zone"
TO_INSTANT = "cast(t as timestamp) at time zone :zone"
WEEKDAY = "extract(dow from t)"


@pytest.mark.parametrize(
    ("postgres", "dialect", "expected"),
    [
        (TO_LOCAL, "duckdb", "t AT TIME ZONE $zone"),
        (TO_LOCAL, "redshift", "t AT TIME ZONE :zone"),
        (TO_LOCAL, "bigquery", "DATETIME(t, :zone)"),
        (
            TO_LOCAL,
            "snowflake",
            "CONVERT_TIMEZONE('UTC', :zone, CAST(CAST(t AS TIMESTAMPLTZ) AS TIMESTAMPNTZ))",
        ),
        (TO_INSTANT, "redshift", "CAST(t AS TIMESTAMP) AT TIME ZONE :zone"),
        (TO_INSTANT, "bigquery", "TIMESTAMP(CAST(t AS DATETIME), :zone)"),
        (
            TO_INSTANT,
            "snowflake",
            "CAST(CONVERT_TIMEZONE(:zone, 'UTC', CAST(t AS TIMESTAMPNTZ)) AS TIMESTAMPTZ)",
        ),
        (WEEKDAY, "bigquery", "(EXTRACT(DAYOFWEEK FROM t) - 1)"),
        (WEEKDAY, "snowflake", "(DAYOFWEEKISO(t) % 7)"),
        (WEEKDAY, "spark", "(EXTRACT(DAYOFWEEK FROM t) - 1)"),
        ("round(t)", "duckdb", "ROUND_EVEN(t, 0)"),
        ("round(t)", "spark", "BROUND(t, 0)"),
        ("trim(f(t))", "duckdb", "TRIM(F(t), ' ')"),
        ("trim(t)", "duckdb", "CASE WHEN t LIKE ' %' OR t LIKE '% ' THEN TRIM(t, ' ') ELSE t END"),
        ("trim(t)", "bigquery", "TRIM(t, ' ')"),
        ("md5(t)", "bigquery", "TO_HEX(MD5(t))"),
    ],
)
def test_times_and_hashes_keep_their_meaning(postgres, dialect, expected):
    assert translate(f"select {postgres}", dialect, {"zone": "UTC"})[0] == f"SELECT {expected}"


def test_colons_in_literals_casts_and_comments_are_not_parameters():
    sql = "select ':a', t::text -- :b\nwhere t < :c"
    assert translate(sql, "duckdb", {"a": 1, "b": 2, "c": 3})[1] == {"c": 3}


@pytest.mark.parametrize(
    ("value", "expected_type", "expected_text"),
    [
        (date(2026, 1, 2), "DATE", "2026-01-02"),
        (datetime(2026, 1, 2, 3), "TIMESTAMP_NTZ", "2026-01-02T03:00:00"),
        (
            datetime(2026, 1, 2, 3, tzinfo=ZoneInfo("Europe/Helsinki")),
            "TIMESTAMP",
            "2026-01-02T01:00:00+00:00",
        ),
    ],
)
def test_spark_dates_do_not_depend_on_worker_zone(value, expected_type, expected_text):
    assert translate("select :t", "spark", {"t": value}) == (
        f"SELECT CAST(:t AS {expected_type})",
        {"t": expected_text},
    )
