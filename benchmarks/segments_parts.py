"""Time the k-means sweep and the Johnson fit against other libraries, in single-thread CPU seconds.

python benchmarks/segments_parts.py [--rows 78483] [sklearn] [faiss] [scipy]

The rows are features of the demo's simulated customers. faiss is not a dependency of geoab.
"""

import argparse
import datetime as dt
import time
import warnings

import numpy as np
from scipy import stats
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from geoab_tasks.clustering import sweep_k
from geoab_tasks.clustering.sweep import assign_clusters
from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.segments import JohnsonTransformer
from geoab_tasks.segments.duckdb_adapter import create_frame_aggregator
from geoab_tasks.segments.features.definitions import compute_feature_table, list_features
from geoab_tasks.segments.features.eligibility import select_eligible
from geoab_tasks.simulation.bookings import (
    CATEGORIES,
    CUSTOMERS,
    simulate_bookings,
    simulate_customers,
)

AS_OF = dt.date(2026, 3, 2)
KS = range(3, 16)


def simulate_features(customer_count):
    """Return the non-constant raw features, with shape (customers, features)."""
    bookings = simulate_bookings(simulate_customers(customer_count), end=AS_OF)
    aggregator = create_frame_aggregator(
        bookings, list(CATEGORIES), as_of=AS_OF, timezone=None, rules=FeatureRules()
    )
    categories = aggregator.select_categories()
    customers = select_eligible(aggregator.aggregate_customers(categories))
    table = compute_feature_table(customers, list_features(categories))
    return table.loc[:, table.std() > 0].to_numpy()


def time_call(function, *arguments):
    """Return the CPU seconds and the result of the call."""
    with threadpool_limits(1):
        start_time = time.process_time()
        result = function(*arguments)
        return time.process_time() - start_time, result


def fit_sklearn_centers(points):
    return [KMeans(k, n_init=10, random_state=0).fit(points).cluster_centers_ for k in KS]


def fit_faiss_centers(points):
    from faiss import Kmeans

    # With its default of 256 rows per center, faiss has a much higher inertia than the others.
    models = [Kmeans(points.shape[1], k, nredo=10, max_points_per_centroid=4096) for k in KS]
    for model in models:
        model.train(points)
    return [model.centroids for model in models]


def compute_total_inertia(points, center_sets):
    return sum(
        ((points - centers[assign_clusters(points, centers)]) ** 2).sum(dtype=float)
        for centers in center_sets
    )


def compare_sweeps(library, fit_baseline_centers, features):
    points = np.ascontiguousarray(stats.zscore(features), np.float32)
    geoab_seconds, fits = time_call(sweep_k, points, KS)
    baseline_seconds, baseline_centers = time_call(fit_baseline_centers, points)
    geoab_inertia = compute_total_inertia(points, [fit.centers for fit in fits])
    baseline_inertia = compute_total_inertia(points, baseline_centers)
    print(
        f"sweep: geoab {geoab_seconds:.2f} s, {library} {baseline_seconds:.2f} s, "
        f"{baseline_seconds / geoab_seconds:.1f}x; "
        f"geoab's inertia {geoab_inertia / baseline_inertia - 1:+.3%}"
    )


def fit_scipy_curves(features):
    with warnings.catch_warnings(action="ignore"):
        return [stats.johnsonsu.fit(column) for column in features.T]


def compare_johnson_fits(features):
    geoab_seconds, transformer = time_call(JohnsonTransformer().fit, features)
    scipy_seconds, curves = time_call(fit_scipy_curves, features)
    gamma, delta, location, scale = np.transpose(curves)
    scipy_values = gamma + delta * np.arcsinh((features - location) / scale)
    raw_skew, geoab_skew, scipy_skew = (
        np.abs(stats.skew(values)).mean()
        for values in (features, transformer.transform(features), scipy_values)
    )
    print(
        f"Johnson, {features.shape[1]} columns: geoab {geoab_seconds:.3f} s, "
        f"scipy (SU only) {scipy_seconds:.1f} s, {scipy_seconds / geoab_seconds:.0f}x; "
        f"mean skew {raw_skew:.2f} to {geoab_skew:.2f}, scipy's {scipy_skew:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("libraries", nargs="*", default=["sklearn", "scipy"])
    parser.add_argument("--rows", type=int, default=CUSTOMERS)
    args = parser.parse_args()
    features = simulate_features(args.rows)
    baselines = {"sklearn": fit_sklearn_centers, "faiss": fit_faiss_centers}
    for library, fit_baseline_centers in baselines.items():
        if library in args.libraries:
            compare_sweeps(library, fit_baseline_centers, features)
    if "scipy" in args.libraries:
        compare_johnson_fits(features)


if __name__ == "__main__":
    main()
