from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from geoab_tasks.site.traffic.groups import ALL_VISITS, VisitGroups
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT, TrafficMonitor

BOT = {"device": "desktop", "referrer": "direct", "language": "en"}


class Traffic:
    """Hours of visits with independent features, screened by one monitor."""

    def __init__(self, seed=0, hours=30, visit_count=400, rate=0.1):
        self.rng, self.visit_count, self.rate = np.random.default_rng(seed), visit_count, rate
        self.monitor = TrafficMonitor(persistence=24)
        for _ in range(hours):
            assert not self.screen(self.sample())

    def sample(self, count=None, rate=None, **features):
        count = self.visit_count if count is None else count
        return pd.DataFrame(
            {
                "device": self.rng.choice(["mobile", "desktop"], count),
                "referrer": self.rng.choice(["search", "social", "direct"], count),
                "language": self.rng.choice(["fi", "en"], count, p=[0.9, 0.1]),
                "basket": self.rng.exponential(30, count),
                "headline": self.rng.choice(["a", "b", "c"], count),
                "converted": self.rng.random(count) < (self.rate if rate is None else rate),
            }
            | features
        )

    def screen(self, *frames, is_due=True):
        """Return the anomalies, and set `excluded_counts` for each of `frames`."""
        visits = pd.concat(frames, keys=range(len(frames)))
        visitors = visits.drop(columns=["headline", "converted"])
        self.groups = VisitGroups.from_frames(visitors, visits[["headline"]])
        self.monitor, anomalies = self.monitor.screen_period(
            self.groups,
            visits["converted"].to_numpy(),
            np.full(len(visits), is_due),
            self.rng.integers(BUCKET_COUNT, size=len(visits)),
        )
        excluded = pd.Series(sum(anomaly.mask for anomaly in anomalies), index=visits.index)
        assert excluded.max() <= 1
        self.excluded_counts = excluded.groupby(level=0).sum().tolist()
        return anomalies


@pytest.mark.parametrize("hours", [0, 30])
def test_identical_converting_bots_are_excluded_and_real_visits_are_kept(hours):
    traffic = Traffic(hours=hours)
    (anomaly,) = traffic.screen(traffic.sample(), traffic.sample(1_500, rate=1, **BOT))
    real_count, bot_count = traffic.excluded_counts
    assert (anomaly.reason, bot_count) == ("burst", 1_500)
    assert real_count < 20  # those with the same features as the bots
    description = traffic.groups.describe_key(anomaly.group_key)
    assert description == "device: desktop, referrer: direct, language: en"


@pytest.mark.parametrize(
    ("count", "rate", "features"),
    [
        (40, 1, BOT),
        (1_500, 0.5, BOT),
        (1_500, 0, BOT),
        (1_500, 1, {"referrer": "spam"}),
        (1_500, 1, {"basket": 7.0}),
        (1_500, 1, {}),
    ],
)
def test_other_kinds_of_bots_are_excluded(count, rate, features):
    traffic = Traffic()
    traffic.screen(traffic.sample(), traffic.sample(count, rate, **features))
    assert traffic.excluded_counts[1] == count


def test_bots_that_favor_one_value_at_the_usual_rate_are_excluded():
    traffic = Traffic()
    bots = traffic.sample(3_000, rate=0.25)
    traffic.screen(
        traffic.sample(), bots.assign(converted=bots.eval("converted & headline == 'a'"))
    )
    assert traffic.excluded_counts[1] == 3_000


def test_burst_that_lasts_hours_or_returns_is_still_excluded():
    traffic = Traffic(hours=48)
    for hour in range(30):
        has_bots = hour < 6 or hour == 29
        traffic.screen(traffic.sample(), *[traffic.sample(1_500, 0.6, **BOT)] * has_bots)
        assert traffic.excluded_counts[1:] == [1_500] * has_bots


def test_periods_of_nothing_but_bots_never_become_the_usual_rate():
    traffic = Traffic()
    traffic.monitor = replace(traffic.monitor, persistence=2)
    for _ in range(4):
        traffic.screen(traffic.sample(375, 1, **BOT))
        assert traffic.excluded_counts == [375]
    assert not traffic.screen(traffic.sample())


def test_ordinary_traffic_far_above_the_peak_is_sampled():
    traffic = Traffic()
    (anomaly,) = traffic.screen(traffic.sample(20_000))
    assert anomaly.reason == "volume"
    assert 20_000 - traffic.excluded_counts[0] == pytest.approx(800, rel=0.15)


@pytest.mark.parametrize(("visit_count", "rate"), [(3, 0.05), (50, 0.01), (300, 0.6)])
def test_daily_cycles_and_a_sale_are_not_excluded(visit_count, rate):
    traffic = Traffic(hours=0, rate=rate)
    for hour in range(120):
        cycle = 1 + 0.5 * np.sin(2 * np.pi * hour / 24)
        odds = rate / (1 - rate) * cycle * (2 if hour >= 96 else 1)
        visits = traffic.sample(round(visit_count * cycle), odds / (1 + odds), hour=hour % 24)
        assert not traffic.screen(visits)


def test_lasting_segment_with_a_high_rate_is_kept():
    traffic = Traffic(hours=0, rate=0.03)
    for _ in range(30):
        assert not traffic.screen(traffic.sample(), traffic.sample(100, 0.6, referrer="cart"))
    assert not traffic.screen(traffic.sample(), traffic.sample(400, 0.6, referrer="cart"))


def test_new_segment_with_a_high_rate_is_kept_once_it_lasts():
    traffic = Traffic(rate=0.03)
    is_excluded = [
        bool(traffic.screen(traffic.sample(), traffic.sample(100, 0.6, referrer="cart")))
        for _ in range(30)
    ]
    assert is_excluded[0]
    assert not any(is_excluded[20:])


@pytest.mark.parametrize("visit_count", [20, 400])
def test_broken_tag_pauses_until_conversions_resume(visit_count):
    traffic = Traffic(visit_count=visit_count)
    kept_count = 0
    for _ in range(60):
        anomalies = traffic.screen(traffic.sample(rate=0))
        kept_count += visit_count - traffic.excluded_counts[0]
    assert [(entry.reason, entry.group_key) for entry in anomalies] == [
        ("no_conversions", ALL_VISITS)
    ]
    assert kept_count * traffic.rate < 30
    assert not traffic.screen(traffic.sample(100))


def test_pause_of_a_small_site_ends_after_a_few_conversions():
    traffic = Traffic(visit_count=10, hours=60)
    for _ in range(40):
        anomalies = traffic.screen(traffic.sample(rate=0))
    assert anomalies
    one_conversion = traffic.sample(converted=np.arange(10) == 0)
    assert [bool(traffic.screen(one_conversion)) for _ in range(5)] == [True] * 3 + [False] * 2


@pytest.mark.parametrize(("real_count", "crawler_count"), [(10, 700), (60, 180)])
def test_crawler_that_is_most_of_the_traffic_is_no_broken_tag(real_count, crawler_count):
    traffic = Traffic()
    real_visits = traffic.sample(real_count, 0, language="fi")
    (anomaly,) = traffic.screen(real_visits, traffic.sample(crawler_count, 0, **BOT))
    assert (anomaly.reason, traffic.excluded_counts) == ("no_conversions", [0, crawler_count])


def test_broken_tag_is_not_attributed_to_a_group_with_a_high_rate():
    traffic = Traffic(hours=0)
    for hour in range(48):
        traffic.screen(traffic.sample(rate=0.2 if hour % 2 else 0.1, hour=hour % 2))
    (anomaly,) = traffic.screen(traffic.sample(rate=0, hour=1))
    assert anomaly.group_key == ALL_VISITS


def test_tag_that_is_broken_on_one_device_pauses_only_that_device():
    traffic = Traffic()
    for _ in range(3):
        traffic.screen(
            traffic.sample(200, device="desktop"), traffic.sample(200, 0, device="mobile")
        )
    assert traffic.excluded_counts == [0, 200]


def test_visits_that_may_still_convert_are_no_shortfall():
    traffic = Traffic()
    assert not traffic.screen(traffic.sample(rate=0), is_due=False)


def test_tag_that_never_worked_pauses_until_the_first_conversion():
    traffic = Traffic(hours=2, rate=0)
    assert traffic.screen(traffic.sample())[0].reason == "no_conversions"
    assert not traffic.screen(traffic.sample(rate=0.02))


@pytest.mark.parametrize("rate", [0.005, 0.6])
def test_lasting_change_of_the_rate_becomes_the_usual_rate(rate):
    traffic = Traffic()
    is_excluded = [bool(traffic.screen(traffic.sample(rate=rate))) for _ in range(36)]
    assert all(is_excluded[1:23])
    assert not any(is_excluded[26:])


VALUES = st.none() | st.booleans() | st.floats() | st.text(max_size=3) | st.lists(st.none())


@settings(max_examples=25)
@given(st.lists(st.lists(st.tuples(VALUES, st.booleans()), min_size=1), min_size=1, max_size=4))
def test_any_features_give_a_finite_state_that_can_be_stored(periods):
    monitor, adapter = TrafficMonitor(persistence=2), TypeAdapter(TrafficMonitor)
    for rows in periods:
        visits = pd.DataFrame(rows * 150, columns=["feature", "converted"])
        groups = VisitGroups.from_frames(visits[["feature"]], visits[[]])
        converted = visits["converted"].to_numpy()
        monitor, anomalies = monitor.screen_period(groups, converted, np.ones(len(visits), bool))
        assert all(groups.match_key(entry.group_key)[entry.mask].all() for entry in anomalies)
        monitor = adapter.validate_json(adapter.dump_json(monitor))
    assert (monitor.history.conversions <= monitor.history.visits).all()
