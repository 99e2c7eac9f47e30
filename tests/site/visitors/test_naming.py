import numpy as np
import pandas as pd
import pytest

from geoab_tasks.site.visitors.naming import generate_cluster_names

COLUMNS = ["cluster_id", "feature", "kind", "category", "mean", "overall", "z_score"]


def make_category(feature, category, share=0.9):
    return feature, "category", category, share, 0.3, 1.0


def name_clusters(*clusters):
    rows = [(index, *trait) for index, traits in enumerate(clusters) for trait in traits]
    return generate_cluster_names(pd.DataFrame(rows, columns=COLUMNS), np.arange(len(clusters)))


@pytest.mark.parametrize(
    ("traits", "expected"),
    [
        (
            [make_category("referrer", "l.instagram.com"), make_category("device", "mobile")],
            "Mobile visitors from Instagram",
        ),
        (
            [("hour", "number", None, 20, 14, 1.2), make_category("visitor", "returning")],
            "Returning evening visitors",
        ),
        ([make_category("referrer", "www.google.co.uk")], "Visitors from Google"),
        ([make_category("referrer", "www.notinstagram.com")], "Visitors from notinstagram.com"),
        ([make_category("referrer", "direct")], "Visitors who come directly"),
        ([make_category("language", "sv")], "Swedish-speaking visitors"),
        ([make_category("campaign", "autumn")], "Visitors in the autumn campaign"),
        ([make_category("segment", "3")], "Visitors in segment 3"),
        ([make_category("is_member", "false")], "Non-member visitors"),
        ([make_category("hasCoupon", "true")], "Visitors with coupon"),
        ([("newbie", "number", None, 1.0, 0.5, 1.0)], "Newbie visitors"),
        (
            [("last_basket", "number", None, 90, 40, 1.2), make_category("plan", "gold")],
            "Visitors with high last basket and plan “gold”",
        ),
        ([("last_basket", "missing", None, 1.0, 0.2, 2.0)], "Visitors with no last basket"),
        ([make_category("device", "mobile", share=0.55)], "Other visitors"),
    ],
)
def test_name_is_a_phrase_of_the_typical_traits(traits, expected):
    assert name_clusters(traits, [make_category("device", "tablet")])[0] == expected


def test_names_are_distinct_for_random_profiles():
    rng = np.random.default_rng(0)
    for _ in range(10):
        clusters = [
            [make_category(feature, rng.choice(["a", "b"]), rng.random()) for feature in "uvwxy"]
            for _ in range(8)
        ]
        assert len(set(name_clusters(*clusters))) == 8
