"""CPU time and peak memory of a design and a readout, by the size of the market.

    python -m benchmarks.geo_scale [LOCATIONS ...]

Each size runs in a fresh process, whose peak includes the simulated input.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from geoab_tasks import geo
from geoab_tasks.simulation.markets import simulate_market

HISTORY_DAYS = 730


def measure_market(location_count: int, min_separation_km: float | None) -> str:
    market = simulate_market(location_count, HISTORY_DAYS + 28)
    history = market.to_daily(HISTORY_DAYS)
    started = time.process_time()
    split = geo.design_split(history, market.locations, min_separation_km=min_separation_km)
    design_seconds = time.process_time() - started
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    daily = market.to_daily()
    started = time.process_time()
    geo.measure_lift(daily, split, start=market.get_date(HISTORY_DAYS), end=market.get_date(-1))
    return (
        f"{location_count} locations, {split.min_separation_km:g} km apart: "
        f"design {design_seconds:.2f} s, "
        f"peak {peak_mb:.0f} MB, readout {time.process_time() - started:.2f} s, "
        f"K {split.k}, MDE {split.mde:.2%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("locations", nargs="*", type=int, default=[500, 5000])
    sizes = parser.parse_args().locations
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for separation_km in None, 0:
            for location_count in sizes:
                print(
                    pool.submit(measure_market, location_count, separation_km).result(), flush=True
                )
