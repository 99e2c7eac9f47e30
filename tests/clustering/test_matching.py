import numpy as np

from geoab_tasks.clustering.matching import compare_clusters, match_clusters, solve_matching


def test_new_clusters_stay_unmatched_regardless_of_size():
    reference_centers = np.array([[0.0, 0], [4, 0], [8, 0]])
    # Clusters 0 and 3 are new, and the third reference center has no rows near it.
    sizes = [30, 20, 10, 20]
    points = np.repeat([[0.0, 2], [4.2, 0], [0.1, 0], [8, 5]], sizes, axis=0)
    labels = np.repeat([0, 1, 2, 3], sizes)
    assert match_clusters(points, labels, reference_centers) == {1: (1, 1.0), 2: (0, 0.25)}


def test_a_later_fit_takes_a_cluster_only_to_increase_the_number_of_matches():
    points, labels = np.array([[-2.0], [1.0], [10.0]]), np.arange(3)
    reference = compare_clusters(points, labels, np.array([[0.0], [10.0]]))
    # An earlier run split the first reference cluster, and gave its right half a new id.
    split = compare_clusters(points, labels, np.array([[-1.0], [1.0], [10.0]]))
    matches = solve_matching([reference, split.select_centers([1, 2])])
    assert {label: index for label, (index, _) in matches.items()} == {0: 0, 1: 2, 2: 1}
