import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks import site
from geoab_tasks.simulation.visitors import ShopSimulator
from geoab_tasks.site.visitors.feature_statistics import (
    MAX_ENCODED_CATEGORIES,
    MAX_FEATURES,
    build_encoder,
    update_feature_statistics,
)

VISITORS = ShopSimulator((2,)).sample_visitors(500)[1]
ENCODER = build_encoder(update_feature_statistics((), VISITORS))
ANY_VALUE = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(-(10**400), 10**400),
    st.text(st.characters()),
    st.sampled_from(["mobile", "ad", "\ud800", "a\x00b", [1], {"a": 1}]),
)
ANY_VISITOR = st.dictionaries(st.sampled_from([*VISITORS, "unknown_feature"]), ANY_VALUE)


@given(st.lists(ANY_VISITOR, min_size=1, max_size=5))
def test_dict_and_frame_encodings_match_for_any_values(visitors):
    points = ENCODER.encode_frame(pd.DataFrame(visitors, index=range(len(visitors)), dtype=object))
    assert (np.abs(points) <= 3).all()
    assert points.tolist() == [ENCODER.encode_visitor(visitor).tolist() for visitor in visitors]


@given(st.lists(ANY_VISITOR, min_size=1, max_size=5))
def test_state_is_valid_postgres_json_for_any_values(visitors):
    optimizer = site.Optimizer({"headline": ["a", "b"]})
    for _ in range(2):
        optimizer.update_map(
            pd.DataFrame(visitors * 30, index=range(len(visitors) * 30), dtype=object)
        )
        optimizer.recluster()
    text = json.dumps(optimizer.to_dict(), allow_nan=False, ensure_ascii=False)
    assert b"\\u0000" not in text.encode()
    assert optimizer.policy().assign(visitors[0], 0.5).page["headline"] in ("a", "b")


@pytest.mark.parametrize(
    "dtypes", [{"device": "category", "hour": "Int64"}, {"last_basket": "Float64"}, object]
)
def test_encoding_is_independent_of_dtypes(dtypes):
    assert np.array_equal(
        ENCODER.encode_frame(VISITORS.astype(dtypes)), ENCODER.encode_frame(VISITORS)
    )


def test_center_and_scale_are_robust_to_outliers():
    baskets = np.random.default_rng(0).normal(50, 10, 1_000)
    baskets[:30] = 1e300
    (column,) = build_encoder(
        update_feature_statistics((), pd.DataFrame({"basket": baskets}))
    ).columns
    assert (column.center, column.scale) == pytest.approx((50, 10), rel=0.1)


def test_rare_categories_are_neither_encoded_nor_stored():
    referrers = [f"person{n}@example.com" for n in range(5_000)] + ["search"] * 1_000
    statistics = update_feature_statistics((), pd.DataFrame({"referrer": referrers}))
    assert [column.category for column in build_encoder(statistics).columns] == ["search"]
    assert "person" not in repr(statistics)


def test_category_counts_accumulate_over_single_row_batches():
    statistics = ()
    for _ in range(6):
        statistics = update_feature_statistics(statistics, pd.DataFrame({"is_new": [True]}))
    assert [column.category for column in build_encoder(statistics).columns] == ["true"]


def test_only_the_most_frequent_features_and_categories_are_kept():
    sparse_features = {f"a{n}": [1.0] * 10 + [None] * 190 for n in range(100)}
    statistics = update_feature_statistics(
        (), pd.DataFrame(sparse_features | {"page": [str(n % 20) for n in range(200)]})
    )
    assert len(statistics) == MAX_FEATURES
    assert (
        sum(column.feature == "page" for column in build_encoder(statistics).columns)
        == MAX_ENCODED_CATEGORIES
    )
