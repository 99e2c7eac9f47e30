"""The detection rules, on per-customer maxima and counts with planted outliers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.segments.features.outlier_rules import compute_amount_limit, find_placeholders

START = pd.Timestamp("2025-01-01", tz="UTC")


def draw_amounts(customer_count, seed=0):
    return np.random.default_rng(seed).lognormal(np.log(50), 0.6, customer_count)


def find_placeholder_ids(genuine_counts, planted_counts, days=730):
    counts = {f"u{index}": count for index, count in enumerate(genuine_counts)} | planted_counts
    customers = pd.DataFrame({"user_id": list(counts), "bookings": list(counts.values())})
    customers["first_booked_at"] = START
    customers["last_booked_at"] = START + pd.Timedelta(days=days)
    return set(find_placeholders(customers)["user_id"])


@given(
    customer_count=st.integers(100, 3_000),
    exponents=st.lists(st.floats(4, 8), min_size=1, max_size=10),
    currency_scale=st.sampled_from([0.01, 1, 1e5]),
    seed=st.integers(0, 100),
)
def test_huge_amounts_exceed_the_limit_of_the_clean_data(
    customer_count, exponents, currency_scale, seed
):
    genuine = currency_scale * draw_amounts(customer_count, seed)
    planted = currency_scale * 50 * 10 ** np.array(exponents)
    limit = compute_amount_limit(np.r_[genuine, planted])
    assert genuine.max() < limit < planted.min()
    assert limit == pytest.approx(compute_amount_limit(genuine))


def test_amounts_without_a_wide_gap_do_not_mask_each_other():
    assert compute_amount_limit(np.r_[draw_amounts(500), 10.0 ** np.arange(3, 10)]) < 1e5


def test_a_sentinel_amount_is_detected_for_a_third_of_the_customers():
    assert 1e3 < compute_amount_limit(np.r_[draw_amounts(200), np.full(100, 99_999_999)]) < 1e5


@pytest.mark.parametrize("business_count", [3, 10, 50])
def test_business_customers_are_within_the_limit(business_count):
    amounts = np.r_[draw_amounts(1_000), 100 * draw_amounts(business_count, seed=1)]
    assert compute_amount_limit(amounts) > amounts.max()


@pytest.mark.parametrize(
    ("draw_values", "max_rate"),
    [
        (lambda rng: rng.lognormal(0, 1.5, 1_000), 0.01),
        (lambda rng: 1 + rng.pareto(1.5, 1_000), 0.04),
    ],
)
def test_heavy_tails_rarely_raise_a_false_alarm(draw_values, max_rate):
    samples = [draw_values(np.random.default_rng(seed)) for seed in range(200)]
    assert np.mean([values.max() > compute_amount_limit(values) for values in samples]) <= max_rate
    assert (
        np.mean([bool(find_placeholder_ids(np.ceil(values), {})) for values in samples]) <= max_rate
    )


@pytest.mark.parametrize(
    ("planted_counts", "days", "is_detected"),
    [
        ({"a": 600}, 730, True),
        ({"a": 50_000, "b": 50_000, "c": 9_000, "d": 2_000, "e": 600}, 730, True),
        ({f"till {index}": 5_000 for index in range(20)}, 730, True),
        ({"a": 250}, 30, True),
        ({"a": 250}, 730, False),
        ({f"firm {index}": 500 for index in range(20)}, 730, False),
        ({"Guest": 40, " UNKNOWN": 40, "n/a": 40, "0": 120}, 730, True),
        ({"0": 35, "guest": 2, "guest-4711": 120}, 730, False),
    ],
)
def test_placeholder_evidence(planted_counts, days, is_detected):
    genuine_counts = np.r_[np.arange(1, 31), np.full(500, 2)]
    expected_ids = set(planted_counts) if is_detected else set()
    assert find_placeholder_ids(genuine_counts, planted_counts, days) == expected_ids
