"""Input rows and expected rows for the aggregation SQL, run on a DataFrame."""

import pandas as pd
import pytest

from geoab_tasks.segments.features.definitions import compute_feature_table, list_features
from geoab_tasks.segments.features.eligibility import list_exclusions, select_eligible
from tests.segments.support import create_aggregator

BOOKINGS = pd.DataFrame(
    [
        ("007", "2026-02-28 12:30", 10.0, "Thai", None),  # a Saturday
        ("007", "2026-02-25 19:00", 30.0, "Thai", "2026-03-05"),  # cancelled after as_of
        ("007", "2026-02-24 19:00", 0.0, "Sushi", None),
        ("007", "2026-02-26 09:00", -4.0, "Thai", None),
        ("007", "2026-02-27 19:00", 99.0, "Thai", "2026-02-27 20:00"),
        ("007", "2026-03-02 00:00", 99.0, "Thai", None),  # at as_of, so excluded
        ("once", "2026-03-01 23:59", 8.0, " ", None),
        ("old", "2020-01-01 12:00", 8.0, "Thai", None),
        ("refunded", "2026-02-01 12:00", 8.0, "Thai", None),
        ("refunded", "2026-02-02 12:00", -8.0, "Thai", None),
        ("cancelled", "2026-02-02 12:00", 8.0, "Thai", "2026-02-03"),
        ("future", "2026-04-01 12:00", 8.0, "Thai", None),
        (None, "2026-02-02 12:00", 8.0, "Thai", None),
        (" ", "2026-02-02 12:00", 8.0, "Sushi", None),
    ],
    columns=["user_id", "booked_at", "amount", "cuisine", "cancelled_at"],
)


def compute_features(bookings=BOOKINGS, **arguments):
    """Return the feature table by user_id, the exclusion reasons by user_id, and the category."""
    aggregator = create_aggregator(bookings, **arguments)
    categories = aggregator.select_categories()
    counts = aggregator.aggregate_customers(categories)
    customers = select_eligible(counts)
    table = compute_feature_table(customers, list_features(categories))
    reasons = dict(list_exclusions(counts).to_numpy())
    return table.set_index(customers["user_id"]), reasons, categories[0]


def test_features_under_the_default_rules():
    table, reasons, _ = compute_features()
    assert table.loc["007"].to_dict() == pytest.approx(
        {
            "recency": 2,
            "frequency": 3,
            "monetary": 12,
            "cuisine=Thai": 2 / 3,
            "cuisine=Sushi": 1 / 3,
            "cuisine=(other)": 0,
            "cuisine_variety": 2 / 3,
            "weekend_share": 1 / 3,
            "weekday_share": 2 / 3,
            "morning_share": 0,
            "lunchtime_share": 1 / 3,
            "afternoon_share": 0,
            "evening_share": 2 / 3,
            "night_share": 0,
        }
    )
    assert table.loc["once", ["recency", "cuisine=(other)", "night_share"]].tolist() == [1, 1, 1]
    assert reasons == {
        "old": "inactive",
        "refunded": "fully_refunded",
        "cancelled": "no_valid_booking",
    }


def test_each_rule_can_be_changed():
    table, reasons, _ = compute_features(
        refunds="ignore", zero_amounts="ignore", guest_ids=("old",)
    )
    assert table.loc["007", ["frequency", "monetary"]].tolist() == [2, 20]
    assert reasons == {"cancelled": "no_valid_booking"}
    assert compute_features(min_bookings=2)[1]["once"] == "too_few_bookings"


def test_days_and_times_of_day_are_local():
    timestamps = pd.to_datetime(["2026-02-27 23:30Z", "2026-03-01 22:30Z"])
    bookings = pd.DataFrame({"user_id": "a", "booked_at": timestamps, "amount": 1, "cuisine": "x"})
    columns = ["frequency", "weekend_share", "morning_share"]
    assert compute_features(bookings)[0].loc["a", columns].tolist() == [2, 0.5, 0]
    assert compute_features(bookings, timezone="Asia/Tokyo")[0].loc["a", columns].tolist() == [
        1,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("values", "expected_levels"),
    [
        (["a"] * 50 + ["b"] * 48 + ["c", "d"], ("a", "b")),
        (["a"] * 90 + ["b"] * 6 + ["c"] * 4, ("a",)),
        (list(range(100)), ()),
        ([None] * 100, ()),
        (["'; drop --"] * 50 + [":cutoff {{ x }}"] * 50, ("'; drop --", ":cutoff {{ x }}")),
    ],
)
def test_rare_levels_are_pooled_and_dominant_levels_are_binned(values, expected_levels):
    bookings = pd.DataFrame(
        {"user_id": 1.0, "booked_at": "2026-01-01", "amount": 1, "cuisine": values}
    )
    table, _, category = compute_features(bookings)
    assert category.levels == expected_levels
    for level in expected_levels:
        assert table.loc["1", f"cuisine={level}"] == values.count(level) / 100
