"""Replay two public randomized logs: python -m benchmarks.site_replay DATA_DIRECTORY"""

import argparse
from pathlib import Path

import numpy as np

from geoab_tasks.simulation.log_replay import read_visit_log, replay_log, score_held_out_half

SPLIT_COUNT = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_directory",
        type=Path,
        help="contains hillstrom/visits.csv.gz and open_bandit/visits.csv.gz",
    )
    data_directory = parser.parse_args().data_directory

    log = read_visit_log(data_directory, "hillstrom")
    for method in ("thompson", "proportional"):
        scores = [score_held_out_half(log, seed=seed, method=method) for seed in range(SPLIT_COUNT)]
        policy_rate, standard_error, uniform_rate = np.mean(scores, axis=0)
        print(
            f"hillstrom, {method}: {policy_rate:.2%} (standard error {standard_error:.2%}), "
            f"uniform {uniform_rate:.2%}"
        )

    log = read_visit_log(data_directory, "open_bandit")
    winner_counts = [
        optimizer.findings().clusters["is_winner"].sum() for optimizer in replay_log(log)
    ]
    print(f"open_bandit: {sum(winner_counts)} winners in {len(winner_counts)} looks")


if __name__ == "__main__":
    main()
