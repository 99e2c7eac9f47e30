from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

from geoab_tasks import geo
from geoab_tasks.geo.data.distances import EARTH_RADIUS_KM
from geoab_tasks.geo.design.inputs import build_design_inputs
from geoab_tasks.geo.design.regions import BUFFER, bisect_clusters, build_regions, list_candidate_ks
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(50, 28, events=False)
INPUTS = build_design_inputs(MARKET.to_daily(), MARKET.locations, None, geo.DesignOptions())
RADIANS = np.radians(MARKET.locations[["latitude", "longitude"]])
DISTANCES_KM = EARTH_RADIUS_KM * haversine_distances(RADIANS)


@given(st.integers(2, 50), st.floats(0, 300), st.floats(0.05, 1), st.sets(st.integers(0, 49)))
def test_locations_in_different_regions_keep_the_separation(k, separation_km, max_share, forced):
    options = geo.DesignOptions(force_test=MARKET.orders.columns[list(forced)])
    clusters = bisect_clusters(INPUTS.points, INPUTS.shares, [k])[k]
    inputs = replace(INPUTS, options=options)
    labels = build_regions(inputs, clusters, separation_km, max_share).labels

    is_kept = labels != BUFFER
    are_apart = (labels[:, None] != labels) & is_kept[:, None] & is_kept
    assert (DISTANCES_KM[are_apart] >= separation_km).all()
    assert is_kept[list(forced)].all()
    assert set(labels[is_kept]) == set(range(labels.max() + 1))


def test_each_candidate_k_has_that_many_clusters_whatever_else_is_requested():
    assert list_candidate_ks(50) == [50, 25, 12, 6, 3]
    for k, labels in bisect_clusters(INPUTS.points, INPUTS.shares, list_candidate_ks(50)).items():
        assert len(set(labels)) == k
        assert (labels == bisect_clusters(INPUTS.points, INPUTS.shares, [k])[k]).all()
