"""A user's expectation has the same result in Postgres and in memory."""

import json
import random
import re
from decimal import Decimal
from pathlib import Path

import great_expectations.expectations as gxe
import pyarrow as pa
import pyarrow.parquet
import pytest
from great_expectations.expectations.row_conditions import Column

from geoab_tasks.errors import ConfigError
from geoab_tasks.runs.user_suites import check_user_suite, evaluate_user_suites
from geoab_tasks.validation.user_suites.files import read_suite_file
from geoab_tasks.warehouse.adapters.arrow_types import normalize_types
from geoab_tasks.warehouse.sources import open_sources
from tests.support import execute_sql, make_market
from tests.validation.support import write_suite

LARGE_ID = 1234567890123456789
# In Helsinki, ordered_at and paid_at are 00:30 on 1 January and 00:30 on 2 January.
ORDERS = f"""
create table shop as
select
    n as order_id, 'a' as location_id, cast(9.2 as numeric(10, 2)) as amount,
    timestamp '2025-12-30 22:30' + make_interval(days => n) as ordered_at,
    timestamptz '2025-12-30 22:30Z' + make_interval(days => n) as paid_at,
    date '2025-12-31' + n as due_on, 'was canceled' as status,
    case n when 1 then {LARGE_ID} end as card, {LARGE_ID} as account,
    cast({LARGE_ID} + n as numeric(19)) as serial, 7 * {LARGE_ID} as balance,
    n * {LARGE_ID} as checksum,
    cast(n / 10.0 as numeric(3, 1)) as fee, cast(0.2 as numeric(3, 1)) as tax,
    nullif(n, 2) as quantity, nullif(n = 1, false) as is_gift, '2026-01-01' as batch_label,
    timestamptz '2025-10-26 00:30Z' as opened_at -- 03:30 in Helsinki, which occurs twice
from generate_series(1, 2) as n
"""


@pytest.fixture(params=["postgres", "parquet"])
def table(request, store, tmp_path):
    execute_sql(store, ORDERS)
    if request.param == "postgres":
        return "shop"
    with store.connect() as connection:
        rows = [dict(row) for row in connection.exec_driver_sql("table shop").mappings()]
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "shop.parquet")
    return str(tmp_path / "shop.parquet")


def make_shop_market(table, file):
    return make_market(
        timezone="Europe/Helsinki",
        sources={"orders": {"table": table, "timezone": "UTC"}},
        validation={"suites": [{"input": "orders", "file": file}]},
    )


def evaluate_suite(store, table, directory, expectations):
    """Return the message of each expectation, which is empty if it is met."""
    market = make_shop_market(table, write_suite(directory, *expectations))
    with open_sources(market, store=store, warehouse=store) as sources:
        sources.find_duplicate_keys(sources.require("orders"))
        check_user_suite(sources, market, market.validation.suites[0])
        return [item.findings[0].message for item in evaluate_user_suites(sources, market)]


def assert_results(store, table, directory, passing, failing):
    """Return the messages of `failing`."""
    messages = evaluate_suite(store, table, directory, [*passing, *failing])
    assert messages[: len(passing)] == [""] * len(passing)
    assert [bool(message) for message in messages[len(passing) :]] == [True] * len(failing)
    assert "could not be evaluated" not in " ".join(messages)
    return messages[len(passing) :]


def test_decimals_become_the_nearest_float():
    generator = random.Random(0)
    for scale in 1, 2, 9, 18:
        values = [Decimal(generator.randint(-(10**12), 10**12)).scaleb(-scale) for _ in range(500)]
        table = pa.table({"amount": pa.array([*values, None], pa.decimal128(38, scale))})
        assert normalize_types(table)["amount"].to_pylist() == [*map(float, values), None]


def test_decimals_and_nullable_integers_are_exact(store, table, tmp_path):
    pair = {"column_A": "card", "column_B": "account"}
    passing = [
        gxe.ExpectColumnValuesToBeBetween(column="amount", min_value=9.2, max_value=9.2),
        gxe.ExpectColumnValuesToBeInSet(column="card", value_set=[LARGE_ID]),
        gxe.ExpectColumnValuesToNotBeInSet(column="card", value_set=[LARGE_ID + 1]),
        gxe.ExpectColumnValuesToBeBetween(column="card", min_value=1),
        gxe.ExpectColumnMeanToBeBetween(column="card", min_value=1),
        gxe.ExpectColumnValuesToNotBeNull(column="card", row_condition=Column("card") > 0),
        gxe.ExpectColumnPairValuesToBeEqual(**pair, mostly=0.5),
    ]
    failing = [
        gxe.ExpectColumnValuesToNotBeInSet(column="amount", value_set=[9.2]),
        gxe.ExpectColumnValuesToNotBeNull(column="card"),
        gxe.ExpectColumnPairValuesToBeEqual(**pair),
    ]
    if table != "shop":
        passing += [
            gxe.ExpectColumnValuesToMatchRegex(column="card", regex=f"^{LARGE_ID}$"),
            gxe.ExpectColumnValueLengthsToEqual(column="card", value=19),
            gxe.ExpectColumnValuesToBeOfType(column="card", type_="int64"),
        ]
    assert_results(store, table, tmp_path, passing, failing)


def test_word_boundaries_match_and_are_shown_as_written(store, table, tmp_path):
    passing = [
        gxe.ExpectColumnValuesToMatchRegexList(column="status", regex_list=[r"\Bcel\B", r"\bwas"]),
        gxe.ExpectColumnValuesToNotMatchRegex(column="status", regex=r"\bcancel\b|\\b"),
    ]
    failing = [gxe.ExpectColumnValuesToNotMatchRegex(column="status", regex=r"\b[a-c]anceled\b")]
    (message,) = assert_results(store, table, tmp_path, passing, failing)
    assert r"\b[a-c]anceled\b. Unexpected in 2 of 2 rows" in message


def test_time_bounds_are_in_the_markets_zone(store, table, tmp_path):
    passing, failing = [], []
    for column in "ordered_at", "paid_at", "due_on":
        passing += [
            gxe.ExpectColumnValuesToBeBetween(column=column, min_value="2026-01-01"),
            gxe.ExpectColumnMinToBeBetween(column=column, min_value="2025-12-31T22:00:00Z"),
            gxe.ExpectColumnMaxToBeBetween(column=column, min_value="2026-01-02"),
            gxe.ExpectColumnMaxToBeBetween(
                column=column, max_value="2026-01-02T00:31:00", strict_max=True
            ),
        ]
        failing += [
            gxe.ExpectColumnValuesToBeBetween(column=column, max_value="2026-01-01T23:00:00"),
            gxe.ExpectColumnMinToBeBetween(column=column, min_value="2026-01-01T00:31:00"),
        ]
    failing += [
        gxe.ExpectColumnValuesToNotBeNull(column="card", row_condition=Column(name) >= "2026-01-02")
        for name in ("ordered_at", "paid_at")
    ]
    assert_results(store, table, tmp_path, passing, failing)


def count_rows(condition, expected_count):
    return gxe.ExpectTableRowCountToEqual(value=expected_count, row_condition=condition)


def set_bounds(expectation_class, column, min_value, max_value=None):
    """As in a file written without the constructor, which rounds the bounds to floats."""
    bounds = {"min_value": min_value, "max_value": max_value}
    return expectation_class(column=column, min_value=0).copy(update=bounds)


@pytest.mark.parametrize(
    ("column", "times"),
    [
        ("ordered_at", ["2026-01-01T00:30:00", "2026-01-01T22:30:00Z"]),
        ("paid_at", ["2026-01-01T00:30:00", "2026-01-01T22:30:00Z"]),
        ("due_on", ["2026-01-01", "2026-01-01T22:00:00Z"]),
    ],
)
def test_times_in_sets_and_conditions_are_in_the_markets_zone(
    store, table, tmp_path, column, times
):
    passing = [
        gxe.ExpectColumnValuesToBeInSet(column=column, value_set=times),
        gxe.ExpectColumnDistinctValuesToEqualSet(column=column, value_set=times * 2),
        gxe.ExpectColumnMostCommonValueToBeInSet(column=column, value_set=times, ties_okay=True),
        count_rows(Column(column).is_in(times), 2),
        count_rows(Column(column).is_not_in(times[:1]), 1),
        count_rows(Column(column) < "2026-01-01T12:00:00", 1),
    ]
    failing = [gxe.ExpectColumnValuesToNotBeInSet(column=column, value_set=[times[0], None])]
    (message,) = assert_results(store, table, tmp_path, passing, failing)
    assert "Unexpected in 1 of 2 rows" in message


def test_large_integers_and_sums_of_decimals_are_exact(store, table, tmp_path):
    passing = [
        set_bounds(gxe.ExpectColumnValuesToBeBetween, "card", LARGE_ID, LARGE_ID),
        set_bounds(gxe.ExpectColumnMaxToBeBetween, "serial", LARGE_ID + 2, LARGE_ID + 2),
        set_bounds(gxe.ExpectColumnSumToBeBetween, "balance", 14 * LARGE_ID, 14 * LARGE_ID),
        gxe.ExpectColumnValuesToNotBeInSet(column="account", value_set=[LARGE_ID + 1, 0.5]),
        gxe.ExpectColumnValuesToBeInSet(column="account", value_set=[str(LARGE_ID)]),
        gxe.ExpectColumnSumToBeBetween(column="fee", min_value=0.3, max_value=0.3),
        gxe.ExpectColumnMedianToBeBetween(column="fee", min_value=0.15, max_value=0.15),
        gxe.ExpectColumnMostCommonValueToBeInSet(column="amount", value_set=[9.2]),
        gxe.ExpectMulticolumnSumToEqual(column_list=["fee", "tax"], sum_total=0.3, mostly=0.5),
        gxe.ExpectColumnQuantileValuesToBeBetween(
            column="fee", quantile_ranges={"quantiles": [0.5], "value_ranges": [[0.1, 0.1]]}
        ),
    ]
    failing = [set_bounds(gxe.ExpectColumnValuesToBeBetween, "serial", LARGE_ID + 2)]
    (message,) = assert_results(store, table, tmp_path, passing, failing)
    assert f"{LARGE_ID + 2}. Unexpected in 1 of 2 rows" in message


def test_spread_of_nearly_equal_large_integers_is_refused(store, table, tmp_path):
    def build_expectations(column, **arguments):
        arguments["column"] = column
        return [
            gxe.ExpectColumnStdevToBeBetween(min_value=0.5, **arguments),
            gxe.ExpectColumnValueZScoresToBeLessThan(threshold=1, double_sided=True, **arguments),
            gxe.ExpectColumnValuesToNotBeOutliers(method="std", **arguments),
            gxe.ExpectColumnValuesToNotBeOutliers(method="iqr", **arguments),
        ]

    refused = [
        *build_expectations("serial"),
        *build_expectations("account"),
        *build_expectations("checksum", row_condition=Column("order_id") == 1),
    ]
    for message in evaluate_suite(store, table, tmp_path, refused):
        assert "has nearly equal values of 16 or more digits" in message
    passing = [*build_expectations("checksum"), *build_expectations("order_id")]
    assert_results(store, table, tmp_path, passing, [])


def test_nulls_and_ambiguous_values_have_the_results_of_sql(store, table, tmp_path):
    is_second_row = Column("is_gift").is_null() & (Column("order_id") == 2)
    passing = [
        count_rows(Column("is_gift") != False, 1),  # noqa: E712
        count_rows(Column("quantity").is_not_in([5]), 1),
        count_rows((Column("card") != Column("serial")) | is_second_row, 2),
        gxe.ExpectColumnValueZScoresToBeLessThan(column="quantity", threshold=1, double_sided=True),
        gxe.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="card", column_B="quantity", or_equal=True, ignore_row_if="neither"
        ),
        gxe.ExpectColumnDistinctValuesToBeInSet(column="batch_label", value_set=["2026-01-01"]),
        gxe.ExpectColumnDistinctValuesToEqualSet(
            column="opened_at", value_set=["2025-10-26T03:30:00"]
        ),
    ]
    failing = [
        gxe.ExpectColumnDistinctValuesToBeInSet(column="quantity", value_set=[2, None]),
        gxe.ExpectColumnSumToBeBetween(column="quantity", max_value=1, row_condition=is_second_row),
    ]
    assert_results(store, table, tmp_path, passing, failing)


def test_check_and_run_refuse_what_engines_disagree_on(store, table, tmp_path):
    cases = [
        (count_rows(Column("status") == 5, 0), "type text, but row_condition .* not a string"),
        (count_rows(Column("is_gift") == 1, 0), "type boolean, but .* not a boolean"),
        (count_rows(Column("card") == "secret", 0), "type integer, but .* not a number"),
        (count_rows(Column("paid_at") > "secret", 0), "not an ISO 8601 date or time"),
        (count_rows(Column("due_on") == "2026-01-01T12:00", 0), "not a date, or a midnight"),
        (count_rows(Column("status") < "b", 0), "collation"),
        (count_rows(Column("due_on") < Column("paid_at"), 0), "different types"),
        (gxe.ExpectColumnPairValuesToBeEqual(column_A="ordered_at", column_B="paid_at"), "types"),
        (gxe.ExpectColumnMeanToBeBetween(column="is_gift", min_value=0), "needs numbers"),
        (gxe.ExpectColumnDistinctValuesToContainSet(column="card", value_set=[None]), "has null"),
    ]
    expectations, patterns = zip(*cases, strict=True)
    market = make_shop_market(table, write_suite(tmp_path, *expectations))
    with open_sources(market, store=store, warehouse=store) as sources:
        with pytest.raises(ConfigError, match=".*".join(patterns)) as error:
            check_user_suite(sources, market, market.validation.suites[0])
        sources.find_duplicate_keys(sources.require("orders"))
        results = evaluate_user_suites(sources, market)
    assert "secret" not in str(error.value)
    for result, pattern in zip(results, patterns, strict=True):
        assert re.search(f"could not be evaluated: .*{pattern}", result.findings[0].message)


def test_row_condition_on_a_set_of_pairs_is_refused(tmp_path):
    expectation = gxe.ExpectColumnPairValuesToBeInSet(
        column_A="a", column_B="b", value_pairs_set=[(1, 2)], row_condition=Column("a") > 0
    )
    with pytest.raises(ConfigError, match="ignores the row_condition"):
        read_suite_file(Path(write_suite(tmp_path, expectation)))


def test_check_rejects_invalid_patterns_and_leaves_no_savepoint(store, table, tmp_path):
    file = write_suite(
        tmp_path,
        gxe.ExpectColumnValuesToMatchRegex(column="status", regex="([a-z"),
        gxe.ExpectColumnValuesToNotMatchRegexList(column="status", regex_list=["a", "(b"]),
        gxe.UnexpectedRowsExpectation(unexpected_rows_query="select missing from {batch}"),
        gxe.ExpectColumnValuesToMatchRegex(column="card", regex="^1"),
    )
    market = make_shop_market(table, file)
    with open_sources(market, store=store, warehouse=store) as sources:
        with pytest.raises(ConfigError, match=r"1: its regex .* 2: its regex .* 3: its") as error:
            check_user_suite(sources, market, market.validation.suites[0])
        assert ("4: it needs a text column" in str(error.value)) == (table == "shop")
        orders = sources.require("orders")
        sources.find_duplicate_keys(orders)
        assert not evaluate_user_suites(sources, market)[0].findings[0].passed
        with sources.read_in_background(sources.find_duplicate_keys, orders) as get_duplicates:
            assert get_duplicates().empty


@pytest.mark.parametrize(
    ("typo", "expected"),
    [("be_not_null", "not_be_null"), ("be_non_null", "not_be_null"), ("be_nul", "be_null")],
)
def test_suggested_type_has_the_same_negation(tmp_path, typo, expected):
    path = tmp_path / "suite.json"
    path.write_text(json.dumps({"expectations": [{"type": f"expect_column_values_to_{typo}"}]}))
    with pytest.raises(ConfigError, match=f"Did you mean 'expect_column_values_to_{expected}'"):
        read_suite_file(path)
