"""`geoab export segments`"""

import datetime as dt

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.tables import CustomerFilter, export_segments
from geoab_tasks.output import escape_formula, escape_formulas
from geoab_tasks.runs.publish import open_partition
from tests.support import execute_sql, run_tasks

AS_OF = dt.date(2026, 3, 2)
ASSIGNMENTS = pd.DataFrame({"user_id": ["007", "=1+1", "c", "d"], "segment_id": [2, 2, 10, 10]})
VALUES = pd.DataFrame(
    {
        "user_id": ["007", "=1+1", "c", "inactive"],
        "purchase_probability": [0.000001, 0.9, 0.5, 0.1],
        "expected_bookings": [0.000002, 3, 1, 0.1],
        "expected_revenue": [0.00003, 2e16, 50.5, 9],
        "value_tier": ["low", "top", "high", "low"],
        "is_at_risk": [False, False, True, False],
        "revenue_at_risk": [0, 0, 12.25, 0],
    }
)


def publish_customers(store, values=None, diagnostic=None, as_of=AS_OF):
    def publish(run):
        execute_sql(store, "update geoab.extractions set is_valid = true")
        if diagnostic:
            run.add_diagnostic(diagnostic)
        names = pd.DataFrame({"segment_id": [2, 10], "name": ["Loyal", "Lapsed"]})
        with open_partition(run) as partition:
            partition.replace("segments", names.assign(customers=2, revenue=1, customer_share=0.5))
            partition.replace("segment_assignments", ASSIGNMENTS)
            if values is not None:
                model = {"method": ["model"], "horizon_days": 91, "model": "{}"}
                partition.replace("customer_value_models", pd.DataFrame(model))
                partition.replace("customer_values", values)

    run_tasks(store, "segments", as_of, lambda run, sources: None, publish)
    return store


@pytest.fixture(scope="module")
def scored_store(create_store):
    return publish_customers(create_store(), VALUES)


@pytest.fixture
def export(tmp_path):
    def export(store, **options):
        result = export_segments(store, "fi", tmp_path / "crm.csv", CustomerFilter(**options))
        return pd.read_csv(result.paths[0], dtype=str, keep_default_na=False), result.text

    return export


def test_scores_follow_the_segment_as_plain_decimals(scored_store, tmp_path):
    result = export_segments(scored_store, "fi", tmp_path / "crm.csv")
    assert result.paths[0].read_text().splitlines() == [
        "user_id,segment_id,segment,as_of,purchase_probability,expected_bookings,"
        "expected_revenue,value_tier,is_at_risk,revenue_at_risk,horizon_days",
        "'=1+1,2,Loyal,2026-03-02,0.9,3,20000000000000000,top,false,0,91",
        "007,2,Loyal,2026-03-02,0.000001,0.000002,0.00003,low,false,0,91",
        "c,10,Lapsed,2026-03-02,0.5,1,50.5,high,true,12.25,91",
        "d,10,Lapsed,2026-03-02,,,,,,,91",
    ]
    assert "Left out 1 customer with a value but no segment" in result.text


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ({"segments": ("10",)}, ["c", "d"]),
        ({"segments": ("none", "10")}, ["c", "d", "inactive"]),
        ({"tiers": ("low", "high")}, ["007", "c"]),
        ({"segments": ("2",), "tiers": ("low", "high")}, ["007"]),
        ({"is_at_risk": True}, ["c"]),
        ({"segments": ("2",), "is_at_risk": True}, []),
    ],
)
def test_a_customer_must_match_every_option(scored_store, export, options, expected_ids):
    rows, text = export(scored_store, **options)
    assert rows["user_id"].tolist() == expected_ids
    assert ("No customer matches" in text) == (not expected_ids)
    assert CustomerFilter(**options).file_name != CustomerFilter().file_name == "segments.csv"


def test_unknown_values_are_errors_that_list_the_valid_ones(scored_store, export):
    with pytest.raises(DataError, match="--segment is '3'; expected one of 2, 10, none"):
        export(scored_store, segments=("2", "3"))
    with pytest.raises(DataError, match="'gold'; expected one of top, high, medium, low"):
        export(scored_store, tiers=("gold",))


def test_without_amounts_the_order_is_by_expected_bookings(store, export):
    publish_customers(store, VALUES.assign(expected_revenue=None, revenue_at_risk=None))
    rows, _ = export(store)
    assert rows["user_id"].tolist() == ["'=1+1", "007", "c", "d"]
    assert set(rows["expected_revenue"]) == {""}


@pytest.mark.parametrize(
    ("diagnostic", "reason"),
    [
        (None, "an earlier release"),
        (Diagnostic("no_value_forecast", "warning", "Too few days."), "Too few days"),
    ],
)
def test_without_a_forecast_only_segments_are_exported(store, export, diagnostic, reason):
    publish_customers(store, VALUES, as_of=AS_OF - dt.timedelta(days=7))
    publish_customers(store, diagnostic=diagnostic)
    rows, text = export(store, segments=("2",))
    assert set(rows["user_id"]) == {"007", "'=1+1"}
    assert set(rows.iloc[:, 4:].stack()) == {""}
    assert reason in text
    for options in ({"tiers": ("top",)}, {"is_at_risk": True}, {"segments": ("none",)}):
        with pytest.raises(DataError, match=reason):
            export(store, **options)


@given(st.text('a1 ";=+-@\t\r\n\uff1d\uff0b\uff0d\uff20', max_size=3))
@settings(max_examples=200)
def test_a_text_column_is_escaped_like_its_cells(cell):
    assert escape_formulas(pd.Series([cell], dtype="str")).item() == escape_formula(cell)
