"""The value tasks on Postgres, without Airflow."""

import pandas as pd
import pytest

from geoab_tasks.segments import predict_value
from geoab_tasks.segments.pipeline.artifacts import CUSTOMER_VALUES, VALUE_TABLES
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.segments.value.extraction import extract_booking_days
from geoab_tasks.segments.value.model import ValueModel
from geoab_tasks.segments.value.stages import score_value
from tests.segments.support import (
    BOOKINGS,
    RUN_DATES,
    create_aggregator,
    load_bookings,
    publish_run,
    read_table,
)


def read_run(store, table, as_of):
    rows = read_table(store, table)
    return rows[rows["as_of"].dt.date == as_of].drop(columns=["market", "as_of"])


def assert_values_equal(store, as_of, expected):
    published = read_run(store, "customer_values", as_of).sort_values("user_id", ignore_index=True)
    pd.testing.assert_frame_equal(published, expected, check_dtype=False)


def test_the_dag_publishes_what_predict_value_returns(sequential_store):
    expected = predict_value(BOOKINGS, as_of=RUN_DATES[1])
    assert_values_equal(sequential_store, RUN_DATES[1], expected)
    scores = read_run(sequential_store, "customer_value_scores", RUN_DATES[1])
    assert scores.to_dict("records") == sorted(
        expected.attrs["scores"], key=lambda row: row["method"]
    )


def test_the_stored_model_reproduces_the_published_values(sequential_store):
    (model_json,) = read_run(sequential_store, "customer_value_models", RUN_DATES[0])["model"]
    booking_days = extract_booking_days(create_aggregator(BOOKINGS, ()))
    coverage = Coverage.from_booking_days(booking_days)
    values = score_value(booking_days, coverage, ValueModel.from_json(model_json))
    assert_values_equal(sequential_store, RUN_DATES[0], values)


def test_segment_values_are_the_sums_of_their_customers(sequential_store):
    customers = pd.merge(
        read_table(sequential_store, "current_customer_values"),
        read_table(sequential_store, "current_segment_assignments"),
    )
    keys = ["segment_id", "value_tier"]
    sums = read_table(sequential_store, "current_segment_values").set_index(keys)
    groups = customers.groupby(keys)
    assert sums["customers"].to_dict() == groups.size().to_dict()
    assert sums["customers_at_risk"].to_dict() == groups["is_at_risk"].sum().to_dict()
    assert sums["expected_revenue"].to_dict() == pytest.approx(
        groups["expected_revenue"].sum().to_dict()
    )


def test_an_unsupported_horizon_publishes_segments_and_leaves_no_older_value_current(store):
    load_bookings(
        store, BOOKINGS[BOOKINGS["booked_at"] >= str(RUN_DATES[0] - pd.Timedelta(days=200))]
    )
    publish_run(store, RUN_DATES[0])
    publish_run(store, RUN_DATES[1], horizon_days=365)
    assert len(read_table(store, "customer_values"))
    assert len(read_table(store, "current_segment_assignments"))
    for table in ("customer_values", *(artifact.name for artifact in VALUE_TABLES)):
        assert read_table(store, f"current_{table}").empty
    messages = read_table(store, "current_diagnostics").set_index("code")["message"]
    assert "horizon_days=365 requires 702 days" in messages["no_value_forecast"]


def test_a_shard_that_holds_only_the_guests_is_scored_as_empty(store, sequential_store):
    customer_count = sum(
        len(read_run(sequential_store, table, RUN_DATES[0]))
        for table in ("segment_assignments", "segment_exclusions")
    )
    run = publish_run(load_bookings(store), RUN_DATES[0], shard_customers=customer_count)
    assert run.read_frame(CUSTOMER_VALUES.with_key(1)).empty
    assert_values_equal(store, RUN_DATES[0], predict_value(BOOKINGS, as_of=RUN_DATES[0]))


def test_bookings_without_amounts_publish_null_revenue(store):
    publish_run(load_bookings(store, BOOKINGS.assign(amount=0)), RUN_DATES[0])
    for table in ("customer_values", "segment_values", "customer_value_deciles"):
        rows = read_table(store, table)
        assert rows["expected_revenue"].isna().all()
        assert rows["expected_bookings"].sum() > 0
