"""Daily and weekly rows are recognised; any other spacing is an error that names it."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.history import select_history
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.geo.data.periods import infer_period_days
from geoab_tasks.geo.data.split import Treated
from geoab_tasks.geo.data.timeline import build_timeline
from geoab_tasks.simulation.markets import simulate_market

DAILY = simulate_market(8, 140, events=False)
WEEKLY = DAILY.to_weeks()
PANEL = build_panel(WEEKLY.to_daily())


@settings(max_examples=30)
@given(
    period_days=st.sampled_from([1, 7]),
    first_day=st.dates(dt.date(2000, 1, 1), dt.date(2030, 1, 1)),
    absent_rows=st.sets(st.integers(0, 39), max_size=15),
)
def test_the_period_is_inferred_despite_absent_rows(period_days, first_day, absent_rows):
    dates = pd.date_range(first_day, periods=40, freq=f"{period_days}D").delete(list(absent_rows))
    assert infer_period_days(dates.repeat(2)[::-1]) == period_days


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (pd.date_range("2024-01-01", periods=20, freq="14D"), "fortnightly"),
        (pd.date_range("2024-01-01", periods=20, freq="MS"), "monthly"),
        (WEEKLY.orders.index[:10].union(DAILY.orders.index[70:]), "mix days and weeks"),
        (DAILY.orders.index[:70].union(WEEKLY.orders.index[10:]), "mix days and weeks"),
        (
            WEEKLY.orders.index[:10].union(WEEKLY.orders.index[10:] + pd.Timedelta(days=1)),
            "weekly, on several weekdays",
        ),
    ],
)
def test_other_spacings_are_rejected(dates, message):
    with pytest.raises(DataError, match=message):
        build_panel(pd.DataFrame({"date": dates, "location_id": "a", "orders": 5}))


def test_weekly_locations_among_daily_ones_are_named():
    daily, weekly = DAILY.to_daily(), WEEKLY.to_daily()
    rows = [daily.query("location_id < 'p0006'"), weekly.query("location_id >= 'p0006'")]
    with pytest.raises(DataError, match=r"mix days and weeks: p0006.*p0007 have"):
        build_panel(pd.concat(rows))


def test_a_timeline_has_one_row_per_week():
    timeline = build_timeline(PANEL, PANEL.next_day, day_count=28)
    assert PANEL.next_day == dt.date(2024, 5, 20)
    assert timeline.window_rows == range(20, 24)
    assert timeline.to_last_date(23) == dt.date(2024, 6, 16)
    assert timeline.values.sum() == DAILY.orders.sum(axis=None)


def test_a_start_within_a_week_is_rejected_with_valid_dates():
    with pytest.raises(DataError, match="Use 2024-05-20 or 2024-05-27"):
        build_timeline(PANEL, dt.date(2024, 5, 22))


def test_a_weekly_history_needs_13_weeks():
    with pytest.raises(DataError, match=r"12 usable weeks .* at least 13"):
        build_timeline(select_history(PANEL, WEEKLY.get_date(12)), WEEKLY.get_date(12))


def test_the_history_has_only_complete_weeks_without_an_excluded_day():
    history = select_history(PANEL, dt.date(2024, 1, 31), [dt.date(2024, 1, 14)])
    assert list(history.dates.day) == [1, 15, 22]


def test_an_earlier_lift_is_removed_from_each_week_that_it_touches():
    lifted = build_panel(WEEKLY.apply_lift(["p0001"], 1.0, 10, 12).to_daily())
    treated = Treated(("p0001",), DAILY.get_date(73), DAILY.get_date(78))
    history = select_history(lifted, None, treated=[treated])
    np.testing.assert_allclose(history.values, PANEL.values, rtol=0.2)
