"""How often an experiment that is read every day gets a verdict, on simulated markets.

Each market gets a designed split and a four-week test. The verdict is taken on each of its 28 days,
beside the naive rule: a verdict on the first day with p < alpha. With
--segments, the orders are also assigned to that many segments, and each is read at the end.

    python -m benchmarks.readout_looks --markets 400
"""

import argparse
import time

import numpy as np
import pandas as pd

from geoab_tasks.simulation.daily_looks import simulate_daily_looks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--markets", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--mdes", type=float, default=0.0, help="the true lift, in MDEs")
    parser.add_argument("--naive", action="store_true", help="also test p < alpha on every day")
    parser.add_argument("--segments", type=int, default=0)
    arguments = parser.parse_args()

    seeds = range(arguments.first_seed, arguments.first_seed + arguments.markets)
    outcomes = pd.DataFrame(
        simulate_daily_looks(
            seed,
            lift_in_mdes=arguments.mdes,
            with_naive=arguments.naive,
            segment_count=arguments.segments,
        )
        for seed in seeds
    )
    print(f"{len(outcomes)} experiments at alpha 0.10, with a true lift of {arguments.mdes:g} MDEs")
    for name, share in outcomes.mean().items():
        print(f"{name:>15}: {share:6.1%} ± {np.sqrt(share * (1 - share) / len(outcomes)):.1%}")
    print(f"{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    main()
