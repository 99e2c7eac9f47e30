import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.simulation.visitors import ShopSimulator


@pytest.fixture(scope="module")
def findings():
    shop = ShopSimulator((3,))
    shop.rates[:] = [[0.15, 0.05, 0.05], [0.05, 0.15, 0.05], [0.05, 0.05, 0.15]]
    optimizer = site.Optimizer(shop.slots)
    shop.run_bandit(optimizer, 10, 4_000)
    return optimizer.findings()


def get_commuter_cluster(findings):
    """Return the largest cluster of the simulator's first group."""
    search_cluster_ids = findings.profiles.query("category == 'search' and mean > 0.7")[
        "cluster_id"
    ]
    return (
        findings.clusters[findings.clusters["cluster_id"].isin(search_cluster_ids)]
        .nlargest(1, "share")
        .iloc[0]
    )


def test_clear_winner_is_declared_with_its_rate_and_lift(findings):
    cluster = get_commuter_cluster(findings)
    assert cluster["is_winner"]
    assert cluster["page"] == {"slot0": "v0"}
    assert cluster["rate"] == pytest.approx(0.15, rel=0.1)
    assert cluster["lift_low"] < 3 ** (2 / 3) - 1 < cluster["lift_high"]


def test_profiles_are_in_original_feature_units(findings):
    cluster = get_commuter_cluster(findings)
    profile = findings.profiles.query(f"cluster_id == {cluster['cluster_id']}")
    means = profile.query("kind == 'number'").set_index("feature")["mean"]
    assert means["last_basket"] == pytest.approx(22.7, rel=0.1)
    assert findings.profiles.query("feature == 'hour'")["overall"].tolist()[0] == pytest.approx(
        12.2, abs=0.2
    )
    assert profile.query("category == 'mobile'")["mean"].item() > 0.9
    assert "visitors from search" in cluster["name"]


def test_frames_are_mutually_consistent(findings):
    clusters = findings.clusters.set_index("cluster_id")
    matrix = findings.matrix.groupby("cluster_id")[["probability", "visits", "conversions"]].sum()
    assert matrix[["visits", "conversions"]].equals(clusters[["visits", "conversions"]])
    assert np.allclose(matrix["probability"], 1)
    assert np.allclose(findings.nodes.groupby("cluster_id")["share"].sum(), clusters["share"])
    assert np.allclose(findings.values.groupby("cluster_id")["probability_best"].sum(), 1)


@pytest.mark.parametrize("slot_sizes", [(1,), (4, 3), (40,)])
def test_equal_pages_give_no_winner_at_any_look(slot_sizes):
    shop = ShopSimulator(slot_sizes)
    optimizer = site.Optimizer(shop.slots)
    for _ in range(5):
        assert not optimizer.findings().clusters["is_winner"].any()
        shop.run_bandit(optimizer, 2)


def test_step_in_demand_is_not_attributed_to_a_page():
    rng, optimizer = np.random.default_rng(0), site.Optimizer({"headline": ["a", "b"]})
    visitors = pd.DataFrame(index=range(4_000))
    for share_of_b, rate in [(0.5, 0.04)] * 5 + [(0.95, 0.08)] * 5:
        pages = pd.DataFrame({"headline": np.where(rng.random(4_000) < share_of_b, "b", "a")})
        optimizer.learn(visitors, pages, rng.random(4_000) < rate)
    assert not optimizer.findings().pages_differ


def test_gradual_rise_in_demand_is_not_attributed_to_a_page():
    rng, optimizer = np.random.default_rng(0), site.Optimizer({"headline": ["a", "b"]})
    visitors = pd.DataFrame(index=range(8_000))
    for batch_index, share_of_b in enumerate(np.linspace(0.1, 0.98, 30)):
        pages = pd.DataFrame({"headline": np.where(rng.random(8_000) < share_of_b, "b", "a")})
        optimizer.learn(visitors, pages, rng.random(8_000) < 0.04 * 1.015**batch_index)
    findings = optimizer.findings()
    assert not findings.pages_differ
    [cluster] = findings.clusters.itertuples()
    assert cluster.visits == 240_000
    assert cluster.lift < 0.02
    assert cluster.rate == pytest.approx(cluster.conversions / cluster.visits, rel=0.03)
