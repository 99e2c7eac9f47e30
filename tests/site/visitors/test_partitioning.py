import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from geoab_tasks import site
from geoab_tasks.simulation import shop_traffic
from geoab_tasks.simulation.visitors import ShopSimulator, sample_groups, sample_hours

SEEDS = range(2)
SLOTS = {"headline": ["a", "b", "c"], "button": ["x", "y"]}


def sample_visitors(rng, group_count=1, categorical=0, numeric=0, visitor_count=4_000):
    """Return groups, and features of which `categorical` and `numeric` depend on the group."""
    groups = rng.choice(group_count, visitor_count)
    features = {
        "device": rng.choice(["mobile", "desktop"], visitor_count, p=[0.6, 0.4]),
        "language": rng.choice(["fi", "sv", "en"], visitor_count, p=[0.6, 0.15, 0.25]),
        "is_returning": rng.random(visitor_count) < 0.3,
        "hour": rng.integers(24, size=visitor_count),
    }
    for index in range(categorical):
        is_noise = rng.random(visitor_count) < 0.1
        noise = rng.choice(group_count, visitor_count)
        features[f"category{index}"] = np.where(is_noise, noise, groups).astype(str)
    for index in range(numeric):
        features[f"number{index}"] = rng.normal(3 * ((groups + index) % group_count))
    return groups, pd.DataFrame(features)


def predict_clusters(optimizer, visitors):
    return np.array([*map(optimizer.policy().predict_cluster, visitors.to_dict("records"))])


def assert_groups_are_recovered(groups, visitors):
    optimizer = site.Optimizer(SLOTS)
    optimizer.update_map(visitors)
    optimizer.recluster()
    clusters = predict_clusters(optimizer, visitors[:1_000])
    assert len(set(clusters)) == len(set(groups))
    assert adjusted_rand_score(groups[:1_000], clusters) > 0.9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("group_count", "categorical", "numeric"),
    [(1, 0, 0), (2, 3, 0), (3, 3, 0), (5, 3, 0), (3, 1, 2), (4, 2, 2), (3, 0, 3)],
)
def test_only_dependent_features_form_clusters(group_count, categorical, numeric, seed):
    rng = np.random.default_rng(seed)
    assert_groups_are_recovered(*sample_visitors(rng, group_count, categorical, numeric))


@pytest.mark.parametrize("seed", SEEDS)
def test_skewed_and_missing_numbers_do_not_split_a_group(seed):
    assert_groups_are_recovered(*ShopSimulator((2,), seed=seed).sample_visitors(4_000))


@pytest.mark.parametrize("seed", SEEDS)
def test_demo_shop_has_three_clusters(seed):
    rng = np.random.default_rng(seed)
    groups = sample_groups(shop_traffic._GROUPS, 4_000, rng)
    hours = sample_hours(shop_traffic._GROUPS, groups, rng, std=2.5) % 24
    visitors = pd.DataFrame(shop_traffic._sample_features(groups, hours, rng))
    assert_groups_are_recovered(groups, visitors)


def train_optimizer(compute_rates, seed, **visitor_options):
    """Return the optimizer, and its cluster ids after each batch."""
    rng, optimizer, cluster_ids = np.random.default_rng(seed), site.Optimizer(SLOTS, seed=seed), []
    for _ in range(8):
        _, visitors = sample_visitors(rng, visitor_count=5_000, **visitor_options)
        pages = optimizer.choose(visitors)
        optimizer.learn(visitors, pages, rng.random(len(pages)) < compute_rates(visitors, pages))
        cluster_ids.append({variant.cluster_id for variant in optimizer.policy().variants})
    return optimizer, cluster_ids


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("condition", ["device == 'desktop'", "hour >= 12"])
def test_preference_by_one_independent_feature_is_learned(condition, seed):
    def compute_rates(visitors, pages):
        preferred = np.where(visitors.eval(condition), "b", "a")
        return np.where(pages["headline"] == preferred, 0.08, 0.05)

    optimizer, cluster_ids = train_optimizer(compute_rates, seed)
    _, visitors = sample_visitors(np.random.default_rng(99))
    assert (compute_rates(visitors, optimizer.choose(visitors)) == 0.08).mean() > 0.85
    assert len(cluster_ids[-1]) == 2
    assert cluster_ids[-3] == cluster_ids[-1]


@pytest.mark.parametrize("seed", SEEDS)
def test_different_rates_with_the_same_preference_do_not_split_a_cluster(seed):
    def compute_rates(visitors, pages):
        base_rates = np.where(visitors["device"] == "desktop", 0.09, 0.03)
        return base_rates * np.where(pages["headline"] == "b", 1.3, 1)

    _, cluster_ids = train_optimizer(compute_rates, seed)
    assert cluster_ids == [{1}] * 8


def test_preference_shared_by_all_groups_splits_each_of_them():
    def compute_rates(visitors, pages):
        preferred = np.where(visitors["device"] == "desktop", "b", "a")
        return np.where(pages["headline"] == preferred, 0.08, 0.05)

    optimizer, cluster_ids = train_optimizer(compute_rates, 0, group_count=3, categorical=3)
    _, visitors = sample_visitors(np.random.default_rng(99), group_count=3, categorical=3)
    assert (compute_rates(visitors, optimizer.choose(visitors)) == 0.08).mean() > 0.85
    assert len(cluster_ids[-1]) == 6


def test_overlapping_groups_are_split_once_their_preferences_differ():
    rng, optimizer, cluster_counts = np.random.default_rng(0), site.Optimizer(SLOTS), []
    for _ in range(5):
        groups = rng.choice(2, 5_000)
        visitors = pd.DataFrame(rng.normal(0.8 * groups[:, None], size=(5_000, 6)))
        pages = optimizer.choose(visitors)
        is_preferred = pages["headline"] == np.array(["a", "b"])[groups]
        optimizer.learn(visitors, pages, rng.random(5_000) < np.where(is_preferred, 0.12, 0.05))
        cluster_counts.append(optimizer.policy().to_frame()["cluster_id"].nunique())
    assert (cluster_counts[0], cluster_counts[-1]) == (1, 2)
    # The best possible share is 84%, and that of a split by one feature is 66%.
    assert is_preferred.mean() > 0.75
