import datetime as dt

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.site.reporting.conclusion import describe_traffic
from geoab_tasks.site.reporting.slot_tables import build_slot_tables
from geoab_tasks.site.reporting.values import compute_daily_visits


@pytest.mark.parametrize(
    ("visits", "today", "expected"),
    [
        ([5, 100, 200, 7], 4, 150),  # The first day and today are partial.
        ([5, 9_000, *[100] * 7, 7], 10, 100),
        ([5, 100, 200], 6, 75),  # Days without visits count.
        ([5, 7], 2, np.nan),
        ([5, 100], 20, np.nan),
        ([], 1, np.nan),
    ],
)
def test_daily_visits_are_those_of_the_last_whole_days(visits, today, expected):
    days = pd.DataFrame(
        {"date": pd.date_range("2026-03-01", periods=len(visits)), "visits": visits}
    )
    daily_visits = compute_daily_visits(days, dt.date(2026, 3, today))
    assert daily_visits == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("visits", "days", "expected"),
    [
        ([1_234], [0.2], "1,200 more visits (1 day)"),
        ([12_345, 40_400], [2.4, 10], "12,000 to 40,000 more visits (3 to 10 days)"),
        ([900], [np.nan], "900 more visits"),
    ],
)
def test_traffic_is_rounded(visits, days, expected):
    assert (
        describe_traffic(pd.DataFrame({"visits_needed": visits, "days_needed": days})) == expected
    )


def test_kept_value_lists_the_clusters_that_explain_its_decision():
    intervals = {"Gain": (0.02, 0.4), "Same": (-0.1, 0.2), "Loss": (-0.5, -0.1)}
    entries = [
        {"cluster_id": name, "effect": 0, "effect_low": low, "effect_high": high, "is_best": False}
        for name, (low, high) in intervals.items()
    ]
    value = {"slot": "headline", "decision": "keep", "is_original": False, "clusters": entries}
    values = pd.DataFrame([value]).assign(
        effect=0.05, effect_low=-0.1, effect_high=0.2, visits_needed=np.nan
    )
    clusters = pd.DataFrame({"cluster_id": [*intervals], "name": [*intervals], "css_color": ""})
    rows, _ = build_slot_tables(values, clusters)["slots"]["headline"]
    assert [note["name"] for note in rows["cluster_notes"][0]] == ["Gain", "Loss"]
