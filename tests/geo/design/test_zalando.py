import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.geo import DesignOptions, InfeasibleDesignError
from geoab_tasks.geo.data.locations import select_points
from geoab_tasks.geo.design.inputs import build_design_inputs
from geoab_tasks.geo.design.results import summarize_locations
from geoab_tasks.geo.design.zalando import clusters
from geoab_tasks.geo.design.zalando import regions as zalando_regions
from geoab_tasks.geo.design.zalando.method import ZalandoMethod
from geoab_tasks.geo.design.zalando.stability import measure_stability
from geoab_tasks.simulation.markets import simulate_market


def simulate_towns(*centres, town_count=12, spread=0.05):
    """Each centre is (latitude, longitude, daily orders of each of its towns)."""
    locations = pd.DataFrame(
        np.repeat(np.array(centres, float), town_count, axis=0),
        columns=["latitude", "longitude", "daily_orders"],
    )
    locations[["latitude", "longitude"]] += np.random.default_rng(0).normal(
        0, spread, (len(locations), 2)
    )
    locations["longitude"] = (locations["longitude"] + 180) % 360 - 180
    ids = [f"{row // town_count}-{row % town_count:02}" for row in range(len(locations))]
    return locations.set_axis(ids).assign(name=ids)


def get_planted_labels(locations):
    return pd.Series([int(id_[0]) + 1 for id_ in locations.index], locations.index)


TOWNS = simulate_towns((60, 25, 40), (62, 25, 30), (60, 21, 20), (62, 20, 1))


def fit_labels(locations, k):
    return pd.Series(clusters.sweep_kmeans(locations, max_k=k)[k].labels, locations.index)


def score_sweep(locations):
    return clusters.score_clusterings(locations, clusters.sweep_kmeans(locations))


def test_the_planted_clusters_and_their_number_are_found():
    scores = score_sweep(TOWNS)
    assert list(scores["k"]) == list(range(1, 21))
    assert clusters.select_balanced_k(scores) == 4
    assert fit_labels(TOWNS, 4).equals(get_planted_labels(TOWNS))


def test_balance_decides_within_the_elbow_range():
    scores = pd.DataFrame(
        {
            "k": range(1, 9),
            "sse": [100, 45, 20, 15, 12, 11.5, 11.2, 11],
            "order_balance": [0, 0.1, 0.9, 0.5, 0.7, 0.2, 0.2, 0.2],
        }
    )
    assert clusters.find_elbow_range(scores) == range(3, 6)
    assert clusters.select_balanced_k(scores.assign(in_elbow_range=scores["k"].between(3, 5))) == 4


def test_distance_is_true_in_the_far_north():
    # Three degrees of longitude are 114 km here; two of latitude are 222.
    locations = simulate_towns((69, 20, 2), (69, 23, 2), (71, 20, 1), (71, 23, 1))
    labels = fit_labels(locations, 2)
    assert (labels == np.where(locations["latitude"] < 70, 1, 2)).all()


def test_a_cluster_holds_together_across_the_date_line():
    locations = simulate_towns((-17, 180, 2), (-17, 177, 1))
    assert fit_labels(locations, 2).equals(get_planted_labels(locations))


def test_k_stops_at_the_number_of_distinct_locations():
    locations = simulate_towns((60, 25, 1), (61, 25, 1), spread=0)
    assert clusters.select_balanced_k(score_sweep(locations)) == 2
    with pytest.raises(DataError, match=r"k = 3 .* 2"):
        clusters.sweep_kmeans(locations, fixed_k=3)


def test_restarts_agree_on_real_clusters_and_not_on_one_normal_cloud():
    stable = measure_stability(TOWNS, get_planted_labels(TOWNS), restarts=50)
    assert stable.switch_rate.max() == 0
    assert stable.drift_km.max() < 0.01
    assert stable.sse == pytest.approx(score_sweep(TOWNS)["sse"][3])

    cloud = simulate_towns((0, 0, 1), town_count=99, spread=1)
    unstable = measure_stability(cloud, fit_labels(cloud, 4), restarts=50)
    assert unstable.switch_rate.mean() > 0.1
    assert unstable.drift_km.min() > 5


def test_a_small_cluster_joins_its_nearest_neighbour():
    regions = zalando_regions.merge_small_clusters(
        TOWNS, get_planted_labels(TOWNS), min_daily_orders=100
    )
    assert list(regions.groupby(get_planted_labels(TOWNS)).first()) == [1, 2, 3, 3]


@given(st.lists(st.integers(0, 50), min_size=2, max_size=9), st.integers(0, 900))
def test_merging_keeps_clusters_whole_and_leaves_testable_regions(orders, minimum):
    locations = simulate_towns(*[(60 + n, 20 + n % 3, volume) for n, volume in enumerate(orders)])
    regions = zalando_regions.merge_small_clusters(
        locations, get_planted_labels(locations), min_daily_orders=minimum
    )
    volumes = locations["daily_orders"].groupby(regions).sum()
    assert (regions.groupby(get_planted_labels(locations)).nunique() == 1).all()
    assert len(volumes) == 2 or (len(volumes) > 2 and volumes.min() >= minimum)
    assert volumes.is_monotonic_decreasing


def test_regions_are_named_after_their_largest_location_and_duplicate_names_differ():
    locations = pd.DataFrame(
        {"name": ["Ii", "Oulu", "Salo", "Salo"], "daily_orders": [1, 9, 2, 3]}, list("abcd")
    )
    names = zalando_regions.get_region_names(locations, pd.Series([1, 1, 2, 3], locations.index))
    assert list(names) == ["Oulu", "Salo (c)", "Salo (d)"]


@pytest.mark.parametrize(
    ("forced", "tested"),
    [({}, {1}), ({"force_test": ["1-03", "2-00"]}, {2, 3}), ({"force_control": ["0-05"]}, {2})],
)
def test_the_largest_region_is_tested_unless_locations_are_forced(forced, tested):
    assert zalando_regions.choose_test_regions(TOWNS, get_planted_labels(TOWNS), **forced) == tested


@pytest.mark.parametrize(
    ("forced", "message"),
    [
        ({"force_test": ["0-01"], "force_control": ["0-02"]}, "force_test and force_control"),
        ({"force_test": ["0-00", "1-00", "2-00", "3-00"]}, "force_test"),
    ],
)
def test_conflicting_forced_locations_are_named(forced, message):
    with pytest.raises(DataError, match=message):
        zalando_regions.choose_test_regions(TOWNS, get_planted_labels(TOWNS), **forced)


def test_a_set_separation_turns_near_control_locations_into_buffers():
    test_ids, other_ids = TOWNS.index[:12], TOWNS.index[12:]

    def find_controls(separation_km):
        buffer_ids = zalando_regions.find_buffers(
            TOWNS, select_points(TOWNS, test_ids), other_ids, separation_km=separation_km
        )
        return list(other_ids.difference(buffer_ids))

    assert find_controls(0) == list(other_ids)
    assert find_controls(270) == list(TOWNS.index[36:])
    with pytest.raises(InfeasibleDesignError) as error:
        find_controls(900)
    assert len(find_controls(error.value.nearest)) == 1


def test_the_method_does_not_depend_on_row_order():
    market = simulate_market(30, 70, events=False)

    def design(order):
        daily, locations = market.to_daily()[::order], market.locations[::order]
        inputs = build_design_inputs(daily, locations, None, DesignOptions(min_separation_km=40))
        summary = summarize_locations(daily, locations.assign(name=locations["location_id"]))
        return ZalandoMethod(inputs, summary, max_k=9, min_region_daily_orders=100).run()

    assert design(1) == design(-1)
