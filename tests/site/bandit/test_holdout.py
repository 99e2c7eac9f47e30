import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.errors import DataError
from geoab_tasks.site.bandit.holdout import COUNT_COLUMNS


def make_periods(*rows):
    return pd.DataFrame(rows, columns=COUNT_COLUMNS)


def test_single_period_gives_the_rate_ratio():
    lift = site.measure_lift(make_periods((90_000, 5_400, 10_000, 400)))
    assert (lift.relative, lift.incremental) == pytest.approx((0.5, 1_800))
    assert 0.25 < lift.interval[0] < 0.5 < lift.interval[1] < 0.8
    assert lift.is_significant


def test_stratification_removes_confounding_by_holdout_share():
    lift = site.measure_lift(
        make_periods((5_000, 100, 5_000, 100), (9_500, 950, 500, 50), (80, 9, 0, 0))
    )
    assert lift.relative == pytest.approx(0)
    assert not lift.is_significant


def test_confidence_sequence_covers_all_looks_simultaneously():
    rng, miss_count = np.random.default_rng(0), 0
    for _ in range(60):
        conversions, holdout_conversions = rng.binomial([9_000, 1_000], [0.048, 0.04], (25, 2)).T
        days = make_periods(
            *zip([9_000] * 25, conversions, [1_000] * 25, holdout_conversions, strict=True)
        )
        intervals = [site.measure_lift(days.head(look)).interval for look in range(1, 26)]
        miss_count += not all(low <= 0.2 <= high for low, high in intervals)
    assert miss_count <= 6


def simulate_looks(rng, *, visitor_count=3_000, week_count=12, amount_multiplier=1.0):
    """Yield the periods and the visitors after each week. A fifth of the visitors return weekly.

    Visitors differ in their conversion rates and their amounts. The pages change only amounts.
    """
    is_holdout, is_regular = rng.random((2, visitor_count)) < [[0.1], [0.2]]
    rates = np.where(is_regular, rng.beta(0.3, 0.9, visitor_count), 0.05)
    baskets = rng.lognormal(3, 0.7, visitor_count) * np.where(is_holdout, 1, amount_multiplier)
    columns = [*COUNT_COLUMNS[:2], "revenue", *COUNT_COLUMNS[2:], "holdout_revenue"]
    weeks = []
    for _ in range(week_count):
        visits = is_regular | (rng.random(visitor_count) < 0.1)
        conversions = visits & (rng.random(visitor_count) < rates)
        totals = np.column_stack([visits, conversions, conversions * baskets])
        weeks.append(np.hstack([totals * ~is_holdout[:, None], totals * is_holdout[:, None]]))
        yield (pd.DataFrame(np.sum(weeks, axis=axis), columns=columns) for axis in (1, 0))


def test_returning_visitors_give_no_false_significance():
    rng, counts = np.random.default_rng(0), np.zeros(3)
    for _ in range(100):
        lifts = [
            (
                site.measure_lift(periods),
                site.measure_lift(periods, visitors=visitors),
                site.measure_lift(periods, visitors=visitors, objective="revenue"),
            )
            for periods, visitors in simulate_looks(rng, week_count=8)
        ]
        counts += np.any([[bool(x and x.is_significant) for x in look] for look in lifts], axis=0)
    independent_count, *clustered_counts = counts
    assert max(clustered_counts) <= 12 < independent_count


def test_revenue_lift_finds_a_change_of_the_amounts():
    rng = np.random.default_rng(0)
    *_, (periods, visitors) = simulate_looks(rng, visitor_count=50_000, amount_multiplier=0.5)
    lift = site.measure_lift(periods, visitors=visitors, objective="revenue")
    assert lift.interval[0] < -0.5 < lift.interval[1] < 0
    assert lift.incremental == pytest.approx(-periods["revenue"].sum(), rel=0.4)
    assert not site.measure_lift(periods, visitors=visitors).is_significant


@pytest.mark.parametrize("rows", [[], [(1_000, 50, 100, 9)], [(1_000, 50, 0, 0)]])
def test_too_few_conversions_give_no_lift(rows):
    assert site.measure_lift(make_periods(*rows)) is None


@pytest.mark.parametrize(("conversions", "expected"), [(11, "11"), (-1, "-1"), (None, "nan")])
def test_invalid_counts_raise(conversions, expected):
    with pytest.raises(DataError, match=f"visits=10, conversions={expected},"):
        site.measure_lift(make_periods((20, 2, 20, 2), (10, conversions, 10, 0)))


def test_invalid_alpha_and_missing_columns_raise():
    periods = make_periods((20, 2, 20, 2))
    with pytest.raises(DataError, match=r"alpha.*1\.5"):
        site.measure_lift(periods, alpha=1.5)
    with pytest.raises(DataError, match=r"periods.*holdout_visits"):
        site.measure_lift(periods.drop(columns="holdout_visits"))
