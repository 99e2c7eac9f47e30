import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from geoab_tasks.config.segments import SegmentOptions
from geoab_tasks.segments import fit_segments
from geoab_tasks.segments.extraction import extract_counts
from geoab_tasks.segments.features.eligibility import select_eligible
from geoab_tasks.segments.modeling import backtest
from geoab_tasks.simulation.customers import AS_OF
from tests.segments.support import create_aggregator

pytestmark = pytest.mark.filterwarnings("ignore::geoab_tasks.segments.NoStructureWarning")

CUTOFF = pd.Timestamp(AS_OF) - pd.Timedelta(days=91)


def simulate_noise(seed, days=365):
    """Return the bookings of identical Poisson customers, whose past predicts nothing."""
    rng, row_count = np.random.default_rng(seed), 6_000
    ages = pd.to_timedelta(rng.uniform(0, days, row_count), unit="D")
    return pd.DataFrame(
        {
            "user_id": rng.integers(1_200, size=row_count).astype(str),
            "booked_at": pd.Timestamp(AS_OF) - ages,
            "amount": rng.lognormal(3, 0.5, row_count).round(2),
            "cuisine": rng.choice([*"abc"], row_count, p=[0.6, 0.35, 0.05]),
        }
    )


def fit_five_segments(bookings):
    return fit_segments(bookings, as_of=AS_OF, categories=["cuisine"], min_k=5, max_k=5)


def extract_backtest_counts(bookings):
    aggregator = create_aggregator(bookings)
    return extract_counts(aggregator, reference=None, options=SegmentOptions()).backtest_counts


@pytest.mark.parametrize("max_training_customers", [500, 20_000])
def test_later_bookings_do_not_change_the_groups(monkeypatch, max_training_customers):
    monkeypatch.setattr(backtest, "_MAX_TRAINING_CUSTOMERS", max_training_customers)
    bookings = simulate_noise(0)
    # These add customers and a common level, make level c rare, and shift the amounts.
    later_bookings = simulate_noise(1, days=90).assign(cuisine="d", amount=90.0)
    later_bookings.loc[::2, "user_id"] += " new"
    changed = pd.concat([bookings[bookings["booked_at"] < CUTOFF], later_bookings])
    labels, changed_labels = (
        backtest.fit_held_out_groups(
            extract_backtest_counts(log), fit_five_segments(log).model, seed=0
        )
        for log in (bookings, changed)
    )
    assert len(set(labels)) == 5
    assert labels.tolist() == changed_labels.tolist()


def test_rows_differ_only_by_noise_if_the_past_predicts_nothing():
    statistic, degrees_of_freedom = 0, 0
    for seed in range(3):
        rows = fit_five_segments(simulate_noise(seed)).backtest
        mean = np.average(rows["bookings_per_customer"], weights=rows["customers"])
        statistic += (rows["customers"] * (rows["bookings_per_customer"] - mean) ** 2).sum() / mean
        degrees_of_freedom += len(rows) - 1
    assert degrees_of_freedom >= 6
    assert chi2.sf(statistic, degrees_of_freedom) > 0.01


def test_a_group_without_a_current_counterpart_is_omitted(fitted):
    counts = extract_counts(
        create_aggregator(fitted.bookings, ["cuisine", "tier"]),
        reference=None,
        options=SegmentOptions(),
    ).backtest_counts
    # At the cutoff, one planted segment behaves like no segment of the current model.
    counts = select_eligible(counts)
    is_changed = counts["user_id"].map(fitted.true_labels) == 0
    counts.loc[is_changed, "revenue"] *= 1_000
    rows = backtest.summarize_outcomes(counts, fitted.result.model, seed=0)
    assert len(rows) == 3
    assert rows["customers"].sum() == pytest.approx((~is_changed).sum(), rel=0.03)


@pytest.mark.parametrize("earlier_customer_count", [0, 20, 80])
def test_too_few_or_identical_earlier_customers_give_no_rows(earlier_customer_count):
    earlier_bookings = pd.DataFrame({"user_id": np.arange(earlier_customer_count).astype(str)})
    earlier_bookings = earlier_bookings.assign(
        booked_at=CUTOFF - pd.Timedelta(days=5), amount=20.0, cuisine="a"
    )
    result = fit_five_segments(pd.concat([simulate_noise(0, days=80), earlier_bookings]))
    assert result.backtest.empty
    assert result.migration["customers"].sum() == earlier_customer_count
