"""The JSON keys of `to_dict` are a stored format: checkpoints and users' files contain them."""

import pytest

from geoab_tasks import site
from geoab_tasks.simulation.visitors import ShopSimulator

# By the path of each JSON object. Arrays, which are {"shape", "values"}, are omitted.
OPTIMIZER_KEYS = {
    "": "state choices",
    "state": "seed recluster_every breed_every space audience evidence population estimate level "
    "steps amount_sample amount_model recorded_space slot_renames monitor",
    "state.space": "slots values",
    "state.audience": "smooth_borders census map node_clusters next_cluster_id trained_on "
    "mapped_features unclustered",
    "state.audience.census": "feature visitors missing numbers quantiles counts common_categories",
    "state.audience.map": "nodes hits sums scatter",
    "state.evidence": "groups periods pages visits exposure conversions",
    "state.population": "pages inherited visits",
    "state.estimate": "terms coefficients widths",
    "state.estimate.terms": "clusters branches sizes has_other stratum_count",
    "state.amount_sample": "batches nodes pages amounts",
    "state.amount_model": "terms coefficients widths",
    "state.amount_model.terms": "clusters branches sizes has_other stratum_count",
    "state.monitor": "persistence history surge_periods volumes",
    "state.monitor.history": "keys arrivals visits conversions shortfall "
    "paused_periods paused_visits paused_conversions",
    "state.level": "value observed expected variance",
}
POLICY_KEYS = {
    "": "encoder borders variants",
    "encoder": "columns",
    "encoder.columns": "feature kind category center scale",
    "borders": "weights offsets cluster_ids",
}


@pytest.fixture(scope="module")
def optimizer():
    """An optimizer in which the aliased fields differ from their defaults."""
    shop = ShopSimulator((3, 2))
    optimizer = site.Optimizer(shop.slots, method="proportional", objective="revenue")
    shop.run_bandit(optimizer, 4, 1_000, demand=lambda batch_index: 3 if batch_index == 3 else 1)
    visitors = shop.sample_visitors(100)[1]
    optimizer.update_map(visitors)
    optimizer.credit_late_conversions(visitors, optimizer.choose(visitors), amounts=range(1, 101))
    return optimizer


def collect_keys(value, path=""):
    if isinstance(value, list) and value:
        return collect_keys(value[0], path)
    if not isinstance(value, dict) or set(value) == {"shape", "values"}:
        return {}
    keys = {path: " ".join(value)}
    for key, child in value.items():
        keys |= collect_keys(child, f"{path}.{key}".lstrip("."))
    return keys


def test_optimizer_writes_and_reads_the_stored_keys(optimizer):
    data = optimizer.to_dict()
    assert collect_keys(data) == OPTIMIZER_KEYS
    assert data["state"]["level"]["value"] != 1
    assert data["state"]["audience"]["unclustered"] > 0
    assert site.Optimizer.from_dict(data).to_dict() == data


def test_policy_writes_and_reads_the_stored_keys(optimizer):
    data = optimizer.policy().to_dict()
    assert collect_keys(data) == POLICY_KEYS
    assert data["variants"][0] == list(optimizer.policy().variants[0])
    assert site.Policy.from_dict(data).to_dict() == data
