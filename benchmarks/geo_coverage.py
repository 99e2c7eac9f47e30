"""Coverage and power of geo tests on simulated markets, with the search included.

    python -m benchmarks.geo_coverage [--markets 500] [SCENARIO ...]

Each market is designed on its history. The next days are then measured twice: with a random lift
planted, and with the claimed MDE planted.
"""

import argparse

from geoab_tasks.simulation.geo_coverage import Scenario, score_scenario

SCENARIOS = {
    "defaults": Scenario(),
    "no-separation": Scenario(options={"min_separation_km": 0}),
    "three-regions": Scenario(options={"k": 3}),
    "half-in-one-city": Scenario(has_dominant_city=True),
    "sparse": Scenario(mean_orders=(0.1, 0.3)),
    "missing-days": Scenario(missing_day_share=0.05),
    "three-months": Scenario(history_days=(91,)),
    "wait-4-weeks": Scenario(wait_days=28),
    "two-cells": Scenario(options={"cells": 2}),
    "read-1-day": Scenario(readout_days=1),
    "read-8-weeks": Scenario(readout_days=56),
    "tbr": Scenario(method="tbr"),
    "synthetic-control": Scenario(method="synthetic_control"),
    "synthetic-did": Scenario(method="synthetic_did"),
    "auto": Scenario(method="auto"),
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; default all")
    parser.add_argument("--markets", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.scenarios or SCENARIOS:
        figures = score_scenario(
            SCENARIOS[name], range(args.first_seed, args.first_seed + args.markets)
        )
        print(name, *(f"{key} {value:.1%}" for key, value in figures.items()), sep="  ", flush=True)
