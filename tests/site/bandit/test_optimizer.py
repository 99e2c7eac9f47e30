import itertools
import json

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.errors import DataError
from geoab_tasks.simulation.visitors import ShopSimulator
from geoab_tasks.site.bandit import conversion_counts

SLOTS = {"headline": ["a", "b"], "button": ["x", "y"]}
FOR_EACH_METHOD = pytest.mark.parametrize("method", ["thompson", "proportional"])


def copy_via_json(data):
    """Serialize and parse `data` with reordered keys, as a JSONB column does."""
    return json.loads(json.dumps(data, allow_nan=False, sort_keys=True))


def make_visitors(visitor_count):
    return pd.DataFrame(index=range(visitor_count))


def train_optimizer(optimizer, compute_rates, batch_count=5, batch_size=4_000):
    rng = np.random.default_rng(0)
    for _ in range(batch_count):
        pages = optimizer.choose(make_visitors(batch_size))
        optimizer.learn(
            make_visitors(batch_size), pages, rng.random(batch_size) < compute_rates(pages)
        )


def sample_value_shares(optimizer, slot):
    return optimizer.choose(make_visitors(2_000))[slot].value_counts(normalize=True)


def test_thompson_regret_is_under_half_of_proportional():
    regret = {}
    for method in ("thompson", "proportional"):
        shop = ShopSimulator((4, 4, 3), shared_std=0.2, group_std=0.3)
        regret[method] = shop.run_bandit(site.Optimizer(shop.slots, method=method), 20, 4_000)
    assert regret["thompson"] < regret["proportional"] / 2


def test_groups_with_opposite_preferences_get_different_pages():
    shop = ShopSimulator((2,))
    shop.rates[:] = [[0.08, 0.04], [0.04, 0.08], [0.08, 0.04]]
    optimizer = site.Optimizer(shop.slots)
    shop.run_bandit(optimizer, 12)
    groups, visitors = shop.sample_visitors(2_000)
    assert (shop.get_rates(groups, optimizer.choose(visitors)) == 0.08).mean() > 0.9


def test_interaction_between_slots_is_learned():
    optimizer = site.Optimizer(SLOTS)
    rates = {"ax": 0.12, "ay": 0.03, "bx": 0.03, "by": 0.06}
    train_optimizer(optimizer, lambda pages: (pages["headline"] + pages["button"]).map(rates))
    assert optimizer.policy().variants[0].page == {"headline": "a", "button": "x"}
    assert optimizer.findings().matrix["rate"].max() == pytest.approx(0.12, rel=0.1)


def test_best_value_is_learned_in_a_space_too_large_to_enumerate():
    optimizer = site.Optimizer({f"slot{n}": list("abcdef") for n in range(20)})
    train_optimizer(optimizer, lambda pages: np.where(pages["slot7"] == "c", 0.15, 0.05))
    assert sample_value_shares(optimizer, "slot7")["c"] > 0.9


@FOR_EACH_METHOD
def test_restored_optimizer_gives_identical_results(method):
    shop = ShopSimulator((3, 2), shared_std=0.3)
    original = site.Optimizer(shop.slots, method=method, breed_every=1_000, recluster_every=1_000)
    restored = site.Optimizer.from_dict(copy_via_json(original.to_dict()))
    for batch_size in (3, 700, 700, 700):
        groups, visitors = shop.sample_visitors(batch_size)
        pages = original.choose(visitors)
        assert pages.equals(restored.choose(visitors))
        converted = shop.rng.random(batch_size) < shop.get_rates(groups, pages)
        original.learn(visitors, pages, converted)
        original.findings()  # This must not change the state.
        for operation, arguments in [
            (site.Optimizer.update_map, [visitors]),
            (site.Optimizer.recluster, []),
            (site.Optimizer.update_variants, [visitors, pages, converted]),
        ]:
            operation(restored, *arguments)
            restored = site.Optimizer.from_dict(copy_via_json(restored.to_dict()))
        expected = original.to_dict()
        assert site.Optimizer.from_dict(copy_via_json(expected)).to_dict() == expected
        expected["state"]["monitor"] = None  # Only `learn` screens traffic.
        assert restored.to_dict() == expected
        assert restored.policy().variants == original.policy().variants


def test_counts_are_preserved_by_retraining_and_reclustering():
    shop = ShopSimulator((2, 2), shared_std=0.3)
    optimizer = site.Optimizer(shop.slots)
    for batch_size in (40, 200, 2_000, 5_000):
        shop.run_bandit(optimizer, 1, batch_size)
    clusters = optimizer.findings().clusters
    assert len(clusters) > 1
    assert clusters["visits"].sum() == 7_240


def test_row_limit_merges_counts_without_dropping_visits(monkeypatch):
    monkeypatch.setattr(conversion_counts, "MAX_ROWS", 400)
    shop = ShopSimulator((4, 4))
    optimizer = site.Optimizer(shop.slots)
    shop.run_bandit(optimizer, 4)
    assert len(optimizer.to_dict()["state"]["evidence"]["visits"]["values"]) <= 400
    assert optimizer.findings().clusters["visits"].sum() == 8_000


def test_set_slots_preserves_the_counts_of_remaining_values():
    optimizer = site.Optimizer(SLOTS)
    train_optimizer(optimizer, lambda pages: np.where(pages["headline"] == "b", 0.10, 0.04))
    previous_pages = optimizer.choose(make_visitors(100))
    optimizer.set_slots({"image": ["cat", "dog"], "headline": ["b", "a"], "button": ["y", "z"]})
    optimizer.update_variants(make_visitors(100), previous_pages, np.arange(100) < 10)
    assert sample_value_shares(optimizer, "headline")["b"] > 0.95
    assert sample_value_shares(optimizer, "image").min() > 0.2
    assert sample_value_shares(optimizer, "button")["z"] > 0.1
    optimizer.set_slots({"headline": ["a", "b"]})
    assert optimizer.findings().clusters["visits"].sum() == 20_100


def test_late_conversions_add_no_visits():
    optimizer = site.Optimizer(SLOTS)
    pages = optimizer.choose(make_visitors(2_000))
    optimizer.learn(make_visitors(2_000), pages, np.zeros(2_000, dtype=bool))
    late_pages = pages[pages["button"] == "y"].head(60)
    optimizer.credit_late_conversions(make_visitors(60), late_pages)
    cluster = optimizer.findings().clusters.iloc[0]
    assert (cluster["visits"], cluster["conversions"]) == (2_000, 60)
    assert cluster["page"]["button"] == "y"


@FOR_EACH_METHOD
@pytest.mark.parametrize("outcome", [False, True])
def test_constant_outcome_gives_no_winner(method, outcome):
    optimizer = site.Optimizer(SLOTS, method=method)
    train_optimizer(optimizer, lambda pages: float(outcome))
    assert not optimizer.findings().clusters["is_winner"].any()


def test_choose_preserves_the_index_and_empty_frames_change_nothing():
    optimizer = site.Optimizer(SLOTS)
    visitors = pd.DataFrame({0: [1, 2]}, index=["p", "q"])
    assert optimizer.choose(visitors).index.tolist() == ["p", "q"]
    pages, initial_state = optimizer.choose(make_visitors(0)), optimizer.to_dict()
    optimizer.learn(make_visitors(0), pages, [])
    assert optimizer.to_dict() == initial_state


@pytest.mark.parametrize(
    ("slots", "pattern"),
    [
        ({}, "slots.* 1 to 20 .*got 0"),
        ({"headline": "ab"}, "'headline'.*got 'ab'"),
        ({"headline": ["a", "a"]}, "'headline'.*'a' 2"),
        ({"headline": [1, 2]}, "'headline'.*got 1"),
        ({"headline": [str(n) for n in range(257)]}, "257.*256"),
    ],
)
def test_invalid_slots_raise(slots, pattern):
    with pytest.raises(DataError, match=pattern):
        site.Optimizer(slots)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("method", "greedy"),
        ("objective", "profit"),
        ("seed", -1),
        ("recluster_every", 0),
        ("breed_every", 0),
    ],
)
def test_invalid_options_raise(name, value):
    with pytest.raises(DataError, match=f"^{name} .*got {value!r}"):
        site.Optimizer(SLOTS, **{name: value})


@pytest.mark.parametrize(
    ("pages", "converted", "pattern"),
    [
        (
            {"headline": ["a"], "button": ["x"]},
            [True, False],
            r"len\(pages\)=1.*converted.shape=\(2,\)",
        ),
        ({"headline": ["a"], "button": ["x"]}, [None], "converted.*None"),
        ({"headline": ["a"], "button": ["x"]}, ["no"], "converted.*'no'"),
        ({"headline": ["a"], "button": ["typo"]}, [True], "'button'.*'typo'"),
        ({"headline": ["a"]}, [True], "pages.*column.*'button'"),
    ],
)
def test_invalid_visits_raise_and_leave_the_state_unchanged(pages, converted, pattern):
    optimizer = site.Optimizer(SLOTS)
    initial_state = optimizer.to_dict()
    with pytest.raises(DataError, match=pattern):
        optimizer.learn(pd.DataFrame({"hour": [9]}), pd.DataFrame(pages), converted)
    assert optimizer.to_dict() == initial_state


def test_burst_of_converting_bots_costs_at_most_three_percent(caplog):
    rates = {0: [], 1_500: []}
    for seed, bot_count in itertools.product(range(2), rates):
        shop = ShopSimulator((3, 2), shared_std=0.3, base_rate=0.08, seed=seed)
        optimizer = site.Optimizer(shop.slots, seed=seed)
        shop.run_bandit(optimizer, 5, 4_000)
        groups, visitors = shop.sample_visitors(4_000)
        pages = optimizer.choose(visitors)
        converted = shop.rng.random(4_000) < shop.get_rates(groups, pages)
        worst_row = np.argmin(shop.get_rates(np.zeros(4_000, int), pages))
        rows = np.r_[:4_000, [worst_row] * bot_count].astype(int)
        converted = np.r_[converted, [True] * bot_count]
        optimizer.learn(visitors.iloc[rows], pages.iloc[rows], converted)
        rates[bot_count].append(shop.get_rates(groups, optimizer.choose(visitors)).mean())
    assert np.mean(rates[1_500]) >= 0.97 * np.mean(rates[0])
    assert caplog.text.count("of 5500 visits") == 2
