"""A run with a wrong `as_of` names dates that work, and runs of those dates pass validation."""

import datetime as dt
import re

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.geo.pipeline import tasks as geo_tasks
from geoab_tasks.loading import load
from geoab_tasks.segments.pipeline import tasks as segments_tasks
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
from geoab_tasks.site.pipeline import tasks as site_tasks
from tests.support import insert_rows, make_market, run_query, run_tasks

TASKS = {"geo": geo_tasks, "segments": segments_tasks, "site": site_tasks}
DAYS = pd.date_range("2022-02-01", "2022-09-18")
WEEKS = pd.date_range("2022-02-07", "2022-09-12", freq="7D")


def insert_totals(store, dates, last_orders=500.0, period_days=1):
    totals = pd.DataFrame({"date": dates.date, "orders": 500.0, "period_days": period_days})
    totals.loc[len(totals) - 1, "orders"] = last_orders
    insert_rows(
        store, "daily_orders", totals.merge(pd.Series([*"abcd"], name="location_id"), "cross")
    )


def validate_run(store, pipeline, as_of):
    return run_tasks(store, pipeline, as_of, TASKS[pipeline].extract, TASKS[pipeline].validate)


def read_wrong_as_of_diagnostics(store):
    query = """
        select entry ->> 'end_date' as latest from geoab.extractions,
            jsonb_array_elements(diagnostics) as entry where entry ->> 'code' = 'wrong_as_of'
    """
    return run_query(store, query)["latest"].tolist()


def list_working_dates(store, pipeline, as_of):
    """Return the dates that the failed run names, after validating a run of each."""
    with pytest.raises(DataError) as error:
        validate_run(store, pipeline, as_of)
    messages = run_query(store, "select message from geoab.validation_results where not passed")
    (advice,) = re.findall(r"(?:A run with|Runs from) .*? works?\.", " ".join(messages["message"]))
    dates = re.findall(r"as_of=([\d-]+)", advice)
    assert advice in str(error.value)
    assert str(error.value).endswith(f"Start a new run with as_of={dates[-1]}.")
    for date in dates:
        assert validate_run(store, pipeline, date).read_extraction().is_valid
    assert read_wrong_as_of_diagnostics(store) == dates[-1:]
    return dates


@pytest.mark.parametrize(
    ("as_of", "expected_dates"),
    [
        ("2022-10-30", ["2022-09-19"]),  # after the data
        ("2025-06-01", ["2022-03-29", "2022-09-19"]),  # more than history_days after it
        ("2021-06-01", ["2022-03-29", "2022-09-19"]),  # before it
        ("2022-03-28", ["2022-03-29", "2022-09-19"]),  # one day short of min_history_days
    ],
)
def test_geo_names_the_dates_that_work(store, as_of, expected_dates):
    insert_totals(store, DAYS)
    assert list_working_dates(store, "geo", as_of) == expected_dates


@pytest.mark.parametrize("as_of", ["2022-09-19", "2022-10-30", "2021-06-01"])
def test_named_date_precedes_a_partly_loaded_last_day(store, as_of):
    insert_totals(store, DAYS, last_orders=50)
    assert list_working_dates(store, "geo", as_of)[-1] == "2022-09-18"


@pytest.mark.parametrize(
    ("as_of", "expected_dates"),
    [("2022-10-30", ["2022-09-19"]), ("2022-04-01", ["2022-05-09", "2022-09-19"])],
)
def test_named_dates_follow_whole_weeks(store, as_of, expected_dates):
    insert_totals(store, WEEKS, period_days=7)
    assert list_working_dates(store, "geo", as_of) == expected_dates


def test_named_range_never_contains_the_failed_date(store):
    insert_totals(store, DAYS.union(DAYS + pd.Timedelta(weeks=208)))
    assert list_working_dates(store, "geo", "2025-06-01") == ["2026-09-14"]


def test_no_date_is_named_if_none_has_enough_history(store):
    insert_totals(store, DAYS[:30])
    with pytest.raises(DataError, match="history: Only 30 days") as error:
        validate_run(store, "geo", "2022-10-30")
    assert "as_of=" not in str(error.value)
    assert read_wrong_as_of_diagnostics(store) == []


@pytest.mark.parametrize("as_of", ["2017-02-20", "2018-12-01"])
def test_named_dates_avoid_the_soft_launch_and_the_sparse_end_of_olist(store, shared_data, as_of):
    load(store, make_market(), "daily-orders", shared_data / "olist/daily.csv.gz")
    assert "2018-08-15" < list_working_dates(store, "geo", as_of)[-1] < "2018-09-01"


@pytest.mark.parametrize("as_of", ["2010-01-01", "2022-12-01", "2026-01-01"])
def test_segments_name_the_day_after_the_last_booking(store, as_of):
    bookings = simulate_bookings(simulate_customers(200), end=dt.date(2022, 9, 19))
    load(store, make_market(), "bookings", bookings)
    assert list_working_dates(store, "segments", as_of) == ["2022-09-19"]


def test_site_names_the_days_after_its_logged_visits(store):
    times = pd.to_datetime(["2022-03-01 12:00Z", "2022-03-09 12:00Z"])
    visits = {"visit_id": [*"12"], "visited_at": times, "variant": [*"ab"], "converted": True}
    load(store, make_market(), "visits", pd.DataFrame(visits))
    assert list_working_dates(store, "site", "2022-01-01") == ["2022-03-02", "2022-03-10"]
