"""Offline evaluation of the site optimizer on logs whose variants were assigned uniformly.

A log has one row per visit, with the columns `variant` and `converted`, and feature columns.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from geoab_tasks.config.site import AllocationMethod
from geoab_tasks.site import Optimizer

_NON_FEATURE_COLUMNS = ["visit_id", "timestamp", "propensity_score", "variant", "converted"]


class ReplayScore(NamedTuple):
    policy_rate: float  # the conversion rate under the learned policy
    standard_error: float  # of policy_rate
    uniform_rate: float  # the conversion rate under the logged, uniform allocation


def read_visit_log(data_directory: Path, name: str) -> pd.DataFrame:
    """Read DATA_DIRECTORY/NAME/visits.csv.gz."""
    return pd.read_csv(data_directory / name / "visits.csv.gz")


def replay_log(
    log: pd.DataFrame,
    *,
    seed: int = 0,
    method: AllocationMethod = "thompson",
    batch_size: int = 4_000,
) -> Iterator[Optimizer]:
    """Train on `log` in order, and yield the same optimizer after each batch."""
    optimizer = Optimizer({"variant": sorted(set(log["variant"]))}, method=method, seed=seed)
    for start in range(0, len(log), batch_size):
        rows = log.iloc[start : start + batch_size]
        optimizer.learn(_select_features(rows), rows[["variant"]], rows["converted"])
        yield optimizer


def score_held_out_half(
    log: pd.DataFrame, *, seed: int = 0, method: AllocationMethod = "thompson"
) -> ReplayScore:
    """Train on a random half of `log`, and evaluate on the other half by rejection sampling.

    Under uniform logging, the rows where the policy chooses the logged variant are unbiased.
    """
    shuffled = log.sample(frac=1, random_state=seed)
    train, test = shuffled.iloc[: len(log) // 2], shuffled.iloc[len(log) // 2 :]
    *_, optimizer = replay_log(train, seed=seed, method=method)
    is_match = optimizer.choose(_select_features(test))["variant"] == test["variant"]
    outcomes = test["converted"][is_match]
    return ReplayScore(outcomes.mean(), outcomes.sem(), test["converted"].mean())


def _select_features(log: pd.DataFrame) -> pd.DataFrame:
    return log.drop(columns=_NON_FEATURE_COLUMNS, errors="ignore")
