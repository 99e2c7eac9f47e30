"""CPU time of 1,000 k-means restarts on the demo's towns, beside scikit-learn's.

python benchmarks/geo_restarts.py
"""

import time

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from geoab_tasks.geo.design.zalando.clusters import sweep_kmeans, to_points_km
from geoab_tasks.geo.design.zalando.stability import measure_stability
from geoab_tasks.simulation.towns import load_towns

K, RESTARTS = 7, 1000


def main() -> None:
    towns = load_towns().set_index("location_id").rename(columns={"population": "daily_orders"})
    towns = towns.sort_index()
    clusters, points = pd.Series(sweep_kmeans(towns)[K].labels, towns.index), to_points_km(towns)
    runs = {
        "geoab, with drift and switches": lambda: (
            measure_stability(towns, clusters, restarts=RESTARTS).sse
        ),
        "scikit-learn, SSE only": lambda: [
            KMeans(K, n_init=1, tol=0, random_state=seed).fit(points).inertia_
            for seed in range(RESTARTS)
        ],
    }
    for name, run in runs.items():
        started = time.process_time()
        sse = run()
        print(f"{name}: {time.process_time() - started:.2f} CPU s, mean SSE {np.mean(sse):,.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
