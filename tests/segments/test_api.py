import datetime as dt
import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.config.segments import SegmentOptions
from geoab_tasks.errors import DataError
from geoab_tasks.segments import NoStructureWarning, fit_segments
from geoab_tasks.simulation.customers import (
    AS_OF,
    PLANTED_SCENARIOS,
    STRUCTURELESS_SCENARIOS,
    fit_baseline,
    score_recovery,
)
from tests.segments.support import compute_group_modes, fit_with_defaults, get_segment_ids

pytestmark = pytest.mark.filterwarnings("ignore::geoab_tasks.segments.NoStructureWarning")


def test_the_signature_and_docstring_have_exactly_the_config_options():
    parameters = dict(inspect.signature(fit_segments).parameters)
    for name in ("bookings", "as_of", "categories", "timezone", "reference"):
        del parameters[name]
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    assert defaults == SegmentOptions().model_dump()
    assert [name for name in parameters if f" {name}: " not in fit_segments.__doc__] == []


@pytest.mark.parametrize("scenario", PLANTED_SCENARIOS)
def test_recovery_matches_a_baseline_that_is_given_the_true_k(scenario):
    bookings, true_labels = PLANTED_SCENARIOS[scenario](np.random.default_rng(11), 3_000)
    result = fit_with_defaults(bookings, max_k=15)
    baseline_score = score_recovery(true_labels, fit_baseline(bookings, true_labels.nunique()))
    assert result.has_structure
    # The tolerance allows for a few boundary customers where both are nearly perfect.
    assert score_recovery(true_labels, get_segment_ids(result)) >= baseline_score - 0.005


@pytest.mark.parametrize("scenario", STRUCTURELESS_SCENARIOS)
def test_structureless_data_is_flagged(scenario):
    bookings, _ = STRUCTURELESS_SCENARIOS[scenario](np.random.default_rng(11), 3_000)
    with pytest.warns(NoStructureWarning):
        result = fit_with_defaults(bookings)
    assert not result.has_structure
    assert result.k <= 6


def test_profiles_equal_the_members_means_and_z_scores(fitted):
    bookings, result = fitted.bookings, fitted.result
    segment_ids = get_segment_ids(result)
    spend = bookings.groupby("user_id")["amount"].mean()
    means = spend.groupby(segment_ids).mean()
    z_scores = (means - spend.mean()) / spend.std(ddof=0)
    profile = result.profiles.query("feature == 'monetary'")
    assert profile["mean"].tolist() == pytest.approx(means.tolist(), abs=1e-3)
    assert profile["z_score"].tolist() == pytest.approx(z_scores.tolist(), abs=1e-3)
    revenue = bookings["amount"].groupby(bookings["user_id"].map(segment_ids)).sum()
    assert result.segments["revenue"].tolist() == pytest.approx(revenue.tolist(), rel=1e-5)
    assert result.segments["customers"].is_monotonic_decreasing


def test_names_describe_the_planted_segments(fitted):
    names_by_id = fitted.result.segments.set_index("segment_id")["name"]
    names = compute_group_modes(get_segment_ids(fitted.result).map(names_by_id), fitted.true_labels)
    assert names[0].startswith("Small spenders: cuisine 0")
    assert names[3].startswith("Big spenders: cuisine 3")


def test_screening_drops_duplicate_features_and_one_redundant_level(fitted):
    bookings = fitted.bookings.assign(copy=fitted.bookings["tier"])
    features = fit_with_defaults(bookings, categories=["tier", "copy"], max_k=4).features
    reasons = features.set_index("feature")["left_out_because"].dropna()
    assert reasons["tier=tier 1"] == "correlates 1.00 with copy=tier 1"
    assert reasons.filter(like="copy=tier").str.startswith("implied").sum() == 1


def test_the_backtest_assigns_by_earlier_bookings_only(fitted):
    bookings, result = fitted.bookings, fitted.result
    cutoff = AS_OF - dt.timedelta(days=91)
    segment_ids = result.assign(bookings, as_of=cutoff).set_index("user_id")["segment_id"]
    later_counts = bookings[bookings["booked_at"] >= pd.Timestamp(cutoff)].groupby("user_id").size()
    expected = later_counts.reindex(segment_ids.index, fill_value=0).groupby(segment_ids).mean()
    assert result.backtest["bookings_per_customer"].tolist() == pytest.approx(expected, abs=1e-5)
    transitions = pd.DataFrame({"from": segment_ids, "to": get_segment_ids(result)}).dropna()
    migration = result.migration.set_index(["from_segment_id", "to_segment_id"])["customers"]
    assert migration.to_dict() == transitions.value_counts().to_dict()
    assert migration.sum() == len(segment_ids)


def test_the_result_is_independent_of_row_order_and_later_bookings(fitted):
    later_bookings = fitted.bookings.assign(booked_at=pd.Timestamp(AS_OF), tier="new")
    shuffled = pd.concat([fitted.bookings, later_bookings]).sample(frac=1, random_state=0)
    result = fit_with_defaults(shuffled)
    assert result.model == fitted.result.model
    pd.testing.assert_frame_equal(result.profiles, fitted.result.profiles)


def test_constant_and_high_cardinality_columns_do_not_affect_recovery(fitted):
    shops = np.random.default_rng(0).integers(10_000, size=len(fitted.bookings))
    bookings = fitted.bookings.assign(brand="constant", shop=shops, amount=0)
    result = fit_with_defaults(bookings, categories=["cuisine", "tier", "brand", "shop"])
    assert score_recovery(fitted.true_labels, get_segment_ids(result)) > 0.9
    assert np.isfinite(result.profiles["z_score"]).all()
    assert not result.profiles["feature"].str.startswith("shop=").any()


@pytest.mark.parametrize("distinct_count", [3, 4, 60])
def test_a_minimal_market_gets_valid_segments(distinct_count):
    amounts = 10 * (1 + np.arange(60) % distinct_count)
    bookings = pd.DataFrame({"user_id": range(60), "booked_at": "2026-03-01", "amount": amounts})
    result = fit_with_defaults(bookings)
    assert 3 <= result.k <= min(distinct_count, 6)
    assert result.segments["customers"].min() > 0
    assert result.segments["name"].is_unique
    assert np.isfinite(result.k_scores.to_numpy(float)).all()


@pytest.mark.parametrize(
    ("amounts", "arguments", "pattern"),
    [
        ([], {}, r"\b0 customers"),
        (range(20), {}, r"\b20 customers.*as_of=2026-03-02.*\b50\b"),
        (range(80), {"min_bookings": 2}, r"\b80\b.*min_bookings"),
        ([5] * 80, {}, r"feature.*\b80 customers"),
        ([5, 9] * 40, {}, r"min_k=3.*\b2 distinct"),
        (range(80), {"k": 9}, r"^k=9.*\b8 segments"),
        (range(80), {"min_k": 9, "max_k": 4}, "min_k.*9.*max_k.*4"),
        (range(80), {"history_days": 1, "seed": -1}, "history_days.*14.*seed.*0"),
        (range(80), {"timezone": "Mars"}, "timezone.*Mars"),
    ],
)
def test_unsegmentable_input_raises_data_error(amounts, arguments, pattern):
    bookings = pd.DataFrame({"user_id": range(len(amounts)), "amount": amounts})
    with pytest.raises(DataError, match=pattern):
        fit_with_defaults(bookings.assign(booked_at="2026-03-01"), **arguments)


def test_an_unknown_option_raises_type_error(fitted):
    with pytest.raises(TypeError, match="colour"):
        fit_with_defaults(fitted.bookings, colour=1)


def test_importing_fit_segments_loads_no_heavy_dependency():
    code = (
        "import sys; from geoab_tasks.segments import fit_segments; "
        "assert not {'airflow', 'great_expectations', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
