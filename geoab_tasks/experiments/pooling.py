"""Pools the final results of a market's repeated tests of one channel."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.geo.estimation.pooling import (
    MIN_DEGREES_OF_FREEDOM,
    PooledEstimate,
    pool_estimates,
)
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql


@dataclass(frozen=True, eq=False)
class ChannelPool:
    """One channel's effect on one metric. A lift is that of running the channel."""

    channel: str
    metric: str
    alpha: float  # two-sided
    tests: pd.DataFrame  # the pooled results, with `effect`, its _low and _high, and `weight`
    omitted: dict[str, str]  # the reason, by experiment
    log_lift: PooledEstimate | None  # None without a test
    iroas: PooledEstimate | None  # over the tests whose spend is known


def read_channel_results(
    connection: Connection, market: str, as_of: dt.date = dt.date.max
) -> pd.DataFrame:
    """Return the newest results up to `as_of` of the tests that name a channel, by start."""
    query = load_sql("experiments/channel_results")
    return read_frame(connection, query, market=market, as_of=as_of)


def pool_metrics(
    results: pd.DataFrame, channel: str, metric: str | None, alpha: float
) -> list[ChannelPool]:
    """Pool `metric`, or with None each metric. Raise DataError for a name without a readout."""
    metrics = list(_select_channel(results, channel)["metric"].unique())
    if not metrics:
        description = describe_unknown_name("channel", channel, results["channel"].unique())
        raise DataError(f"Among the tests that have a readout, --channel is an {description}")
    if metric and metric not in metrics:
        raise DataError(f"--metric is an {describe_unknown_name('metric', metric, metrics)}")
    return [
        pool_channel(results, channel, name, alpha) for name in ([metric] if metric else metrics)
    ]


def pool_channel(results: pd.DataFrame, channel: str, metric: str, alpha: float) -> ChannelPool:
    """Pool the valid rows of `results`, which is from `read_channel_results`."""
    rows = _select_channel(results[results["metric"] == metric], channel)
    reasons = _explain_omissions(rows)
    tests = _add_effects(rows[reasons == ""])
    log_lift = None
    if len(tests):
        # The error is relative to the prediction, so on this scale it is the standard error.
        log_lift = pool_estimates(
            np.log1p(tests["effect"]),
            tests["standard_error"],
            tests["degrees_of_freedom"],
            alpha=alpha,
        )
        tests = tests.assign(weight=log_lift.weights)
    omitted = dict(zip(rows["experiment"][reasons != ""], reasons[reasons != ""], strict=True))
    return ChannelPool(channel, metric, alpha, tests, omitted, log_lift, _pool_iroas(tests, alpha))


def _select_channel(results: pd.DataFrame, channel: str) -> pd.DataFrame:
    return results[results["channel"].astype("str").str.casefold() == channel.strip().casefold()]


def _explain_omissions(rows: pd.DataFrame) -> pd.Series:
    """Each row's first reason, or "" if it is pooled. The newest test's definition applies."""
    definitions = rows["metric_definition"].fillna("")
    conditions = {
        "it was amended after its latest readout": rows["is_outdated"].astype(bool),
        "its readout is not final": ~rows["is_final"].astype(bool),
        "its result is withheld": rows["verdict"] == "withheld",
        "it was stopped early, perhaps for its result": rows["was_stopped"].astype(bool),
        "an earlier release read it, and stored no standard error": rows["standard_error"].isna(),
        "it has another definition of the metric": ~definitions.isin(definitions.tail(1)),
        "its lift of -100% has no ratio": rows["lift"] <= -1,
    }
    return pd.Series(np.select(list(conditions.values()), list(conditions), ""), rows.index)


def _add_effects(tests: pd.DataFrame) -> pd.DataFrame:
    """A go-dark test compares off with on, so its ratio is inverted: -20% is an effect of +25%."""
    exponents = np.where(tests["test_type"] == "go-dark", -1.0, 1.0)
    ratios = (1 + tests[["lift", "lift_low", "lift_high"]]).clip(lower=0).pow(exponents, axis=0)
    return tests.assign(
        effect=ratios["lift"] - 1,
        effect_low=ratios.min(axis=1) - 1,
        effect_high=ratios.max(axis=1) - 1,
    )


def _pool_iroas(tests: pd.DataFrame, alpha: float) -> PooledEstimate | None:
    """A return has the same sign in every type of test."""
    tests = tests.dropna(subset="iroas")
    if tests.empty:
        return None
    # The stored error is the t distribution's standard deviation, and not its scale.
    degrees = tests["degrees_of_freedom"].clip(lower=MIN_DEGREES_OF_FREEDOM)
    scales = tests["iroas_standard_error"] * np.sqrt(1 - 2 / degrees)
    return pool_estimates(tests["iroas"], scales, tests["degrees_of_freedom"], alpha=alpha)
