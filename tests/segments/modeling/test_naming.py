from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.segments import fit_segments
from geoab_tasks.segments.features.definitions import Feature, compute_feature_table
from geoab_tasks.segments.modeling.naming import generate_names
from tests.segments.modeling.name_checks import assert_names_true, compute_customers

pytestmark = pytest.mark.filterwarnings("ignore::geoab_tasks.segments.NoStructureWarning")

FEATURES = [
    Feature("recency"),
    Feature("frequency"),
    Feature("monetary"),
    Feature("share", "(day)", "weekend", ("weekend",)),
]
TYPICAL = {"recency": 30, "bookings": 4, "interval": 30, "spend": 50, "weekend": 0}


def name_groups(*groups, inherited_names=None):
    """Name segments whose members are the rows of each group, a list of overrides of TYPICAL."""
    counts = pd.DataFrame([TYPICAL | member for group in groups for member in group])
    counts["tenure"] = counts["recency"] + counts["interval"] * (counts["bookings"] - 1)
    counts["revenue"] = counts["spend"] * counts["bookings"]
    return generate_names(
        counts,
        compute_feature_table(counts, FEATURES),
        FEATURES,
        np.repeat(range(len(groups)), [len(group) for group in groups]),
        traits={segment_id: [] for segment_id in range(len(groups))},
        inherited_names=inherited_names or {},
    )


@pytest.mark.parametrize(
    ("member", "market", "expected"),
    [
        ({"recency": 5, "bookings": 12, "spend": 100}, {}, "Active frequent big spenders"),
        # Better than a market of lapsed one-time customers, but neither active nor frequent.
        ({"recency": 120, "bookings": 2}, {"recency": 500, "bookings": 1}, "Repeat customers"),
        # Under 90 days and more recent than the market, but silent for ten intervals.
        ({"recency": 30, "interval": 3}, {"recency": 60}, "Mid-range spenders"),
        ({"recency": 30, "interval": 3}, {"recency": 3}, "Cooling customers"),
        ({"recency": 200, "interval": 150}, {}, "Mid-range spenders"),
        ({"recency": 200, "bookings": 1, "spend": 20}, {}, "Lapsed one-time small spenders"),
        ({"recency": 5, "bookings": 1}, {}, "Recent one-time customers"),
        ({"bookings": 2, "spend": 55}, {}, "Occasional customers"),
        ({"bookings": 12, "spend": 0}, {}, "Frequent customers"),
        ({"bookings": 12}, {"spend": 0}, "Frequent customers"),
    ],
)
def test_words_need_absolute_and_relative_conditions(member, market, expected):
    assert name_groups([member], [market] * 5)[0].partition(":")[0] == expected


def test_a_few_extreme_members_do_not_change_a_name():
    members = [{"bookings": 1}] * 3 + [{"bookings": 500, "spend": 1e6}] * 2
    assert name_groups(members, [{}] * 9)[0] == "One-time customers"


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [
        ("Repeat big spenders", True),
        ("Big spenders: weekends", True),
        ("Active big spenders", False),
        ("Frequent small spenders", False),
        ("Big spenders: weekends, evenings", False),
        ("Big spenders (5)", False),
    ],
)
def test_an_inherited_name_is_kept_only_if_it_is_true(name, is_kept):
    member = {"bookings": 12, "spend": 100, "weekend": 9}
    names = name_groups([member], [{}] * 5, inherited_names={0: name})
    assert names[0] == (name if is_kept else "Frequent big spenders")


def test_equal_names_get_the_median_that_separates_them():
    names = name_groups([{"spend": 100}], [{"spend": 400, "recency": 31}], [{}] * 5)
    assert names[0] == "Big spenders: about 100 per booking"
    assert names[1] == "Big spenders: about 400 per booking"


def test_segments_with_equal_medians_are_distinguished_by_a_mean():
    names = name_groups([{}, {}, {"bookings": 10}], [{}] * 3)
    assert [name.partition(": ")[2] for name in names.values()] == [
        "on average 6 bookings",
        "on average 4 bookings",
    ]


@given(
    st.lists(
        st.tuples(st.integers(1, 400), st.integers(1, 6), st.integers(0, 1005)),
        min_size=2,
        max_size=30,
        unique=True,
    )
)
def test_different_segments_get_different_names_without_ids(rows):
    groups = [[dict(zip(["recency", "bookings", "spend"], row, strict=True))] for row in rows]
    names = list(name_groups(*groups).values())
    assert len(set(names)) == len(rows)
    assert not any("(" in name for name in names)


@pytest.mark.parametrize(
    ("log", "dates", "categories"),
    [
        ("online_retail", ["2011-06-01", "2011-12-10"], ["country"]),
        ("online_retail_ii", ["2010-10-01", "2011-12-10"], ["country"]),
        ("jewelry", ["2020-09-01", "2021-12-01"], ["category", "metal", "gem"]),
        ("olist", ["2017-10-01", "2018-08-21"], []),
    ],
)
def test_every_word_is_true_on_real_logs(shared_data, log, dates, categories):
    path = shared_data / log / ("orders.csv.gz" if log == "olist" else "bookings.csv.gz")
    bookings = pd.read_csv(path, dtype={"user_id": str}).rename(columns={"ordered_at": "booked_at"})
    user_ids = bookings["user_id"].dropna().drop_duplicates().sample(2_000, random_state=0)
    bookings = bookings[bookings["user_id"].isin(user_ids)]

    def fit_and_check(as_of, k, reference=None):
        result = fit_segments(
            bookings, as_of=as_of, categories=categories, min_k=k, max_k=k, reference=reference
        )
        assert_names_true(bookings, result)
        return result

    model = fit_and_check(dates[0], 6).model
    # A name of release 0.1.0, which could be false and could end in an id.
    false_segment = replace(model.segments[0], name="Active frequent small spenders (5)")
    fit_and_check(dates[1], 6, replace(model, segments=(false_segment, *model.segments[1:])))
    fit_and_check(dates[1], 30)


def test_profiles_have_the_members_medians(fitted):
    customers = compute_customers(fitted.bookings, fitted.result)
    expected = customers.groupby("segment_id")[["recency", "bookings", "spend"]].median()
    medians = fitted.result.profiles.pivot(index="segment_id", columns="feature", values="median")
    np.testing.assert_allclose(medians[["recency", "frequency", "monetary"]], expected, atol=1e-3)
