import json
from collections import Counter

import numpy as np
import pytest

from geoab_tasks import site
from geoab_tasks.simulation.visitors import ShopSimulator


@pytest.mark.parametrize("method", ["thompson", "proportional"])
@pytest.mark.parametrize("batch_count", [0, 2])
def test_restored_policy_assigns_pages_at_their_stated_probabilities(method, batch_count):
    shop = ShopSimulator((3, 2), shared_std=0.3)
    optimizer = site.Optimizer(shop.slots, method=method)
    shop.run_bandit(optimizer, batch_count)
    policy = site.Policy.from_dict(json.loads(json.dumps(optimizer.policy().to_dict())))
    assert policy.variants == optimizer.policy().variants
    assert np.allclose(policy.to_frame().groupby("cluster_id")["probability"].sum(), 1)

    for visitor in [{}, {"device": "unknown", "hour": 1e308}, {"device": "mobile", "hour": 8}]:
        assignments = [policy.assign(visitor, draw) for draw in np.arange(1_000) / 1_000]
        counts = Counter(assignment.variant_id for assignment in assignments)
        for cluster_id, variant_id, page, probability in assignments:
            assert (cluster_id, variant_id) == (
                policy.predict_cluster(visitor),
                site.variant_id(page),
            )
            assert abs(counts[variant_id] / 1_000 - probability) < 0.002


def test_initial_policy_is_approximately_uniform():
    variants = site.Optimizer({"headline": ["a", "b", "c"]}).policy().variants
    assert [variant.probability for variant in variants] == pytest.approx([1 / 3] * 3, abs=0.1)


def test_variant_id_is_independent_of_slot_order():
    assert site.variant_id({"a": "1", "b": "2"}) == site.variant_id({"b": "2", "a": "1"})
    assert site.variant_id({"a": "1", "b": "2"}) != site.variant_id({"a": "2", "b": "1"})
