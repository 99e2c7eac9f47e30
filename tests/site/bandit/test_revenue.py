import json

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.config.site import LearningSettings
from geoab_tasks.errors import DataError

SLOTS = {"offer": ["none", "discount"]}
BASKETS = np.random.default_rng(0).lognormal(4, 0.6, 10_000)


def sample_outcomes(pages, rng, *, rate_ratio=1.2, amount_ratio=0.65, baskets=BASKETS):
    """Return `converted` and every visitor's basket. By default the discount loses 22%."""
    is_discount = pages["offer"].to_numpy() == "discount"
    converted = rng.random(len(pages)) < 0.15 * np.where(is_discount, rate_ratio, 1)
    return converted, rng.choice(baskets, len(pages)) * np.where(is_discount, amount_ratio, 1)


def sample_visits(visit_count=12_000, seed=0, **shop):
    """Return the visitors, pages, conversions and amounts of uniformly random pages."""
    rng = np.random.default_rng(seed)
    pages = pd.DataFrame({"offer": rng.choice(SLOTS["offer"], visit_count)})
    return pages[[]], pages, *sample_outcomes(pages, rng, **shop)


def fit_optimizer(visitors, pages, converted, amounts, **options):
    optimizer = site.Optimizer(SLOTS, **{"objective": "revenue"} | options)
    optimizer.update_variants(visitors, pages, converted, amounts=amounts)
    return optimizer


def run_shop(seed, objective="revenue", **shop):
    rng, visitors = np.random.default_rng(seed), pd.DataFrame(index=range(2_500))
    optimizer = site.Optimizer(SLOTS, objective=objective, seed=seed)
    for _ in range(8):
        pages = optimizer.choose(visitors)
        converted, amounts = sample_outcomes(pages, rng, **shop)
        optimizer.learn(visitors, pages, converted, amounts=amounts)
    return optimizer


def get_discount_share(optimizer):
    variants = optimizer.policy().variants
    return sum(variant.probability for variant in variants if variant.page["offer"] == "discount")


def get_discount_effect(optimizer):
    return optimizer.findings().decisions.set_index("value").loc["discount", "effect"]


def read_baskets(path):
    return pd.read_csv(path, usecols=["amount"]).query("amount > 0")["amount"].to_numpy()


def test_discount_wins_by_conversions():
    assert np.mean([get_discount_share(run_shop(seed, "conversions")) for seed in range(3)]) > 0.9


@pytest.mark.parametrize("file", ["olist/orders.csv.gz", "online_retail/bookings.csv.gz"])
def test_discount_that_lowers_revenue_is_dropped_with_real_baskets(shared_data, file):
    baskets = read_baskets(shared_data / file)
    shares = [get_discount_share(run_shop(seed, baskets=baskets)) for seed in range(3)]
    assert np.mean(shares) < 0.1


def test_capping_does_not_shrink_the_effect_on_real_baskets(shared_data):
    baskets = read_baskets(shared_data / "online_retail/bookings.csv.gz")
    samples = (sample_visits(100_000, seed, baskets=baskets) for seed in range(10))
    effects = [get_discount_effect(fit_optimizer(*visits)) for visits in samples]
    assert np.mean(effects) == pytest.approx(1.2 * 0.65 - 1, abs=0.02)


@pytest.mark.parametrize(
    ("objective", "share"), [("conversions", 1.2 / 2.2), ("revenue", 0.78 / 1.78)]
)
def test_proportional_method_allocates_by_the_objective(objective, share):
    optimizer = fit_optimizer(*sample_visits(), method="proportional", objective=objective)
    assert get_discount_share(optimizer) == pytest.approx(share, abs=0.025)


@pytest.mark.parametrize("amount_ratio", [0.8, 1])
def test_pages_differ_only_if_the_amounts_do(amount_ratio):
    findings = fit_optimizer(*sample_visits(rate_ratio=1, amount_ratio=amount_ratio)).findings()
    assert findings.pages_differ == findings.clusters["is_winner"].item() == (amount_ratio != 1)


@pytest.mark.parametrize("position", ["first", "last"])
@pytest.mark.parametrize(
    ("offer", "count", "amount"),
    [("discount", 1, 1e12)]
    + [("discount", 40, amount) for amount in (500, 5e3, 1e308, np.inf, np.nan)]
    + [("none", 40, amount) for amount in (0, 1e-300, -1e9)],
)
def test_forged_amounts_do_not_steer_the_policy(offer, count, amount, position):
    visitors, pages, converted, amounts = sample_visits()
    rows = np.flatnonzero(converted & (pages["offer"] == offer))
    amounts[rows[:count] if position == "first" else rows[-count:]] = amount
    assert get_discount_share(fit_optimizer(visitors, pages, converted, amounts)) < 0.02


def test_page_with_a_higher_mean_from_rare_large_baskets_wins():
    visitors, pages, converted, amounts = sample_visits(rate_ratio=0.9, amount_ratio=0.9)
    amounts[np.flatnonzero(pages["offer"] == "discount")[::20]] *= 15
    assert get_discount_share(fit_optimizer(visitors, pages, converted, amounts)) > 0.95


def test_each_cluster_is_optimized_at_its_own_scale_of_amounts():
    _, pages, converted, amounts = sample_visits(16_000, rate_ratio=1, amount_ratio=1)
    is_business = np.arange(len(pages)) % 5 == 0
    visitors = pd.DataFrame({"account": np.where(is_business, "business", "consumer")})
    visitors["orders"] = np.where(is_business, 30, 1)
    is_preferred = (pages["offer"] == "discount") == is_business
    amounts *= np.where(is_business, 1_000, 1) * np.where(is_preferred, 1.5, 1)
    optimizer = site.Optimizer(SLOTS, objective="revenue")
    optimizer.learn(visitors, pages, converted, amounts=amounts)
    offers = optimizer.choose(visitors)["offer"]
    assert (offers == "discount").groupby(is_business).mean().round(1).tolist() == [0, 1]


def test_cap_within_a_narrow_range_of_prices_does_not_inflate_the_effect():
    baskets = np.linspace(9, 11, 100)
    visits = sample_visits(rate_ratio=0.25, amount_ratio=20, baskets=baskets)
    _, pages, converted, amounts = visits
    revenue = pd.Series(converted * amounts).groupby(pages["offer"]).mean()
    ratio = 1 + get_discount_effect(fit_optimizer(*visits))
    assert ratio == pytest.approx(revenue["discount"] / revenue["none"], rel=0.1)


@pytest.mark.parametrize("sort_key", ["amount", "offer"])
def test_sorted_batch_is_not_mistaken_for_drift(sort_key):
    _, pages, converted, amounts = sample_visits()
    rows = pages.assign(amount=amounts).sort_values(sort_key).index
    optimizer = fit_optimizer(pages[[]], pages.loc[rows], converted[rows], amounts[rows])
    assert get_discount_effect(optimizer) == pytest.approx(1.2 * 0.65 - 1, abs=0.1)


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_currency_scale_does_not_change_the_estimate(scale):
    *visits, amounts = sample_visits(2_000)
    expected = get_discount_effect(fit_optimizer(*visits, amounts))
    assert get_discount_effect(fit_optimizer(*visits, scale * amounts)) == pytest.approx(expected)


@pytest.mark.parametrize("filler", [0, np.nan, None, pd.NA, "n/a"])
def test_amounts_of_visits_that_did_not_convert_are_ignored(filler):
    visitors, pages, converted, amounts = sample_visits(1_000)
    filled = [amount if flag else filler for amount, flag in zip(amounts, converted, strict=True)]
    expected = fit_optimizer(visitors, pages, converted, amounts).to_dict()
    assert fit_optimizer(visitors, pages, converted, filled).to_dict() == expected


def test_missing_amount_is_worth_the_pages_mean():
    visitors, pages, converted, amounts = sample_visits(40_000)
    amounts[np.flatnonzero(pages["offer"] == "none")[::2]] = np.nan
    optimizer = fit_optimizer(visitors, pages, converted, amounts)
    assert get_discount_effect(optimizer) == pytest.approx(1.2 * 0.65 - 1, abs=0.05)


@pytest.mark.parametrize("amounts", [None, *np.outer([0, 5e-324, 1e308], np.ones(2_000))])
def test_conversions_are_optimized_without_usable_positive_amounts(amounts):
    visits = sample_visits(2_000)[:3]
    optimizer = fit_optimizer(*visits, amounts)
    expected = fit_optimizer(*visits, None, objective="conversions")
    assert (optimizer.objective, optimizer.uses_amounts) == ("revenue", False)
    assert optimizer.policy().variants == expected.policy().variants


def test_late_amounts_count_and_are_restored_from_json():
    visitors, pages, converted, amounts = sample_visits()
    optimizer = fit_optimizer(visitors, pages, np.zeros(len(pages)), None)
    optimizer.credit_late_conversions(
        visitors[converted], pages[converted], amounts=amounts[converted]
    )
    restored = site.Optimizer.from_dict(
        json.loads(json.dumps(optimizer.to_dict(), allow_nan=False))
    )
    assert get_discount_share(restored) < 0.02
    assert get_discount_effect(restored) == get_discount_effect(optimizer)


@pytest.mark.parametrize(
    ("amounts", "pattern"),
    [([1, 2], r"amounts.shape=\(2,\) for 1"), (["12 EUR"], "amounts.*12 EUR")],
)
def test_invalid_amounts_raise_and_leave_the_state_unchanged(amounts, pattern):
    optimizer = site.Optimizer(SLOTS, objective="revenue")
    initial_state, pages = optimizer.to_dict(), pd.DataFrame({"offer": ["none"]})
    with pytest.raises(DataError, match=pattern):
        optimizer.learn(pd.DataFrame({"hour": [9]}), pages, [True], amounts=amounts)
    assert optimizer.to_dict() == initial_state


def test_settings_stored_without_an_objective_equal_the_defaults():
    stored = {"method": "thompson", "recluster_every": 5_000, "breed_every": 10_000, "seed": 0}
    assert LearningSettings(**stored) == LearningSettings()
