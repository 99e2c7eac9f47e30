import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.config import Market
from geoab_tasks.errors import ConfigError
from geoab_tasks.window import Window

ZONES = st.sampled_from(["Europe/Helsinki", "America/Santiago", "Pacific/Auckland", "UTC"])


@pytest.mark.parametrize(("as_of", "hours"), [("2026-03-30", 23), ("2026-10-26", 25)])
def test_day_length_follows_dst(as_of, hours):
    window = Window.from_as_of(as_of, "Europe/Helsinki")
    assert window.cutoff - window.get_start(1) == dt.timedelta(hours=hours)


def test_instant_is_dated_in_market_timezone():
    assert Window.from_as_of("2026-01-04T18:00:00Z", "Asia/Tokyo").as_of == dt.date(2026, 1, 5)


def test_intraday_window_keeps_time_of_day():
    window = Window.from_as_of("2026-01-05T03:15", "Asia/Tokyo", intraday=True)
    assert window.as_of == dt.datetime(2026, 1, 4, 18, 15, tzinfo=dt.UTC)


@given(st.dates(dt.date(2015, 1, 1), dt.date(2035, 1, 1)), ZONES)
def test_window_round_trips_through_cutoff(day, zone):
    window = Window.from_as_of(day, zone)
    assert window.date == day
    assert Window.from_as_of(window.cutoff, zone) == window


@pytest.mark.parametrize("latest_as_of", [None, dt.date(2022, 9, 19), dt.date(2198, 1, 1)])
def test_future_as_of_names_the_latest_usable_date(latest_as_of):
    today = Window.from_now("Asia/Tokyo").date
    expected = latest_as_of if latest_as_of and latest_as_of < today else today
    with pytest.raises(ConfigError, match=f"Use as_of={expected} or an earlier date"):
        Window.from_as_of("2199-01-01", "Asia/Tokyo").reject_future(latest_as_of)


def test_ambiguous_date_is_rejected():
    with pytest.raises(ConfigError, match="03/04/2026"):
        Window.from_as_of("03/04/2026", "UTC")


def test_latest_as_of_caps_only_later_runs_of_its_pipeline():
    latest = dt.date(2026, 10, 5)
    market = Market(name="fi", timezone="Europe/Helsinki", latest_as_of={"geo": latest})
    before, after = (dt.datetime(2026, month, 1, tzinfo=dt.UTC) for month in (10, 11))
    assert market.get_run_as_of("geo", after) == latest
    assert market.get_run_as_of("geo", before) == before
    assert market.get_run_as_of("segments", after) == after
