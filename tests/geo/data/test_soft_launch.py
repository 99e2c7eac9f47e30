"""A soft launch is left out of the history; a gap, a low season and growth are not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks import geo
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.geo.data.timeline import build_timeline
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(20, 280, seed=2, mean_orders=30, events=False)
SPLIT = geo.Split.from_locations(test=MARKET.orders.columns[:7], control=MARKET.orders.columns[7:])


def thin_first_days(shares, seed=0):
    """Return rows in which the first days keep these shares of their orders."""
    orders = MARKET.orders.copy()
    counts = orders[: len(shares)].astype(int)
    orders[: len(shares)] = np.random.default_rng(seed).binomial(counts, np.c_[shares])
    return replace(MARKET, orders=orders)


def build_history(market):
    panel = build_panel(market.to_daily().query("orders > 0"))
    return build_timeline(panel, panel.next_day)


@settings(max_examples=25)
@given(
    day_count=st.integers(20, 200), share=st.sampled_from([0.002, 0.02]), seed=st.integers(0, 99)
)
def test_the_history_begins_with_regular_trading(day_count, share, seed):
    timeline = build_history(thin_first_days([share] * day_count, seed))
    assert timeline.to_date(timeline.is_present.argmax()) == MARKET.get_date(day_count)


def test_weekly_rows_have_a_soft_launch_too():
    assert build_history(thin_first_days([0.002] * 70).to_weeks()).first_day == MARKET.get_date(70)


@pytest.mark.parametrize(
    "shares",
    [[1] * 35 + [0] * 120, [0.15] * 100, np.linspace(0.1, 1, 200), [0.02] + [1] * 6],
    ids=["gap", "low season", "growth", "closed first day"],
)
def test_regular_trading_is_no_soft_launch(shares):
    assert build_history(thin_first_days(shares)).history_days == np.count_nonzero(
        np.pad(shares, (0, 280 - len(shares)), constant_values=1)
    )


@pytest.mark.parametrize(
    "shares",
    [[0.004] * 98, [0.4] * 7 + [0] * 91, ([0.01] + [0] * 6) * 14],
    ids=["sparse", "pilot week", "Mondays"],
)
def test_a_soft_launch_changes_no_figure_and_is_reported(shares):
    daily = thin_first_days(shares).to_daily().query("orders > 0")
    window = {"start": MARKET.get_date(252), "end": MARKET.get_date(279)}
    lift = geo.measure_lift(daily, SPLIT, **window)
    expected = geo.measure_lift(daily[daily["date"] >= MARKET.orders.index[98]], SPLIT, **window)
    assert (lift.relative, lift.interval) == (expected.relative, expected.interval)
    (diagnostic,) = set(lift.diagnostics) - set(expected.diagnostics)
    assert (diagnostic.code, diagnostic.end) == ("soft_launch", MARKET.get_date(97))


def test_too_short_a_history_after_a_soft_launch_names_its_end():
    with pytest.raises(DataError, match=f"8 usable weeks.*began on {MARKET.get_date(224)}"):
        build_history(thin_first_days([0.002] * 224).to_weeks())


def test_olist_began_to_trade_in_january_2017(shared_data):
    daily = pd.read_csv(shared_data / "olist/daily.csv.gz").query("date < '2017-09-01'")
    panel = build_panel(daily)
    assert f"{build_timeline(panel, panel.next_day).first_day:%Y-%m}" == "2017-01"
