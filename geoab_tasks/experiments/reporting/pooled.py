"""A channel's pooled tests as text and as a table, for the terminal and the report."""

import datetime as dt

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.pooling import ChannelPool, pool_channel, read_channel_results
from geoab_tasks.experiments.reporting.amounts import (
    describe_interval,
    format_currency_unit,
    format_interval,
    get_unit_name,
)
from geoab_tasks.formatting import (
    format_change,
    format_count,
    format_decimal,
    format_list,
    format_money,
    format_percent,
)


def pool_readout(
    connection: Connection, market: str, readout: Readout, as_of: dt.date = dt.date.max
) -> ChannelPool | None:
    """Pool the tests of its channel up to `as_of`. None unless it is one of at least two."""
    experiment = readout.experiment
    if not (experiment.channel and readout.is_final):
        return None
    results = read_channel_results(connection, market, as_of)
    pool = pool_channel(
        results, experiment.channel, experiment.split.metric, experiment.split.alpha
    )
    return pool if len(pool.tests) > 1 and experiment.name not in pool.omitted else None


def format_pool(pool: ChannelPool, currency: str) -> str:
    """Return the output of `geoab experiment pool` for one metric."""
    tables = [build_test_frame(pool).to_string(index=False)] if len(pool.tests) else []
    return "\n".join([*describe_pool(pool, currency), *tables])


def describe_pool(pool: ChannelPool, currency: str) -> list[str]:
    """Return sentences, the pooled lift first."""
    omissions = [f"{name} is left out: {reason}." for name, reason in pool.omitted.items()]
    if (lift := pool.log_lift) is None:
        return [f"No test of {pool.channel} has a result in {pool.metric} to pool.", *omissions]
    sentences = [
        f"Over {format_count(lift.test_count, 'test')}, the lift of {pool.channel} in "
        f"{pool.metric} is {format_change(np.expm1(lift.estimate))}, with "
        f"{describe_interval(1 - pool.alpha, *np.expm1(lift.interval))}.",
        _describe_return(pool, currency),
    ]
    if lift.prediction_interval and (lift.heterogeneity_p_value or 0) < pool.alpha:
        sentences.append(
            "The tests differ by more than chance, as they do with different budgets or seasons. "
            f"The lift in another may be {format_interval(*np.expm1(lift.prediction_interval))}."
        )
    if (pool.tests["test_type"] == "go-dark").any():
        sentences.append("A go-dark test counts as the lift of switching the channel back on.")
    if forced_names := list(pool.tests.loc[pool.tests["was_forced"], "experiment"]):
        sentences.append(f"Included, though their launch was forced: {format_list(forced_names)}.")
    return [sentence for sentence in (*sentences, *omissions) if sentence]


def build_test_frame(pool: ChannelPool) -> pd.DataFrame:
    tests = pool.tests
    return pd.DataFrame(
        {
            "experiment": tests["experiment"],
            "type": tests["test_type"],
            "start": tests["start_date"],
            "lift": tests["effect"].map(format_change),
            "interval": list(map(format_interval, tests["effect_low"], tests["effect_high"])),
            "weight": [format_percent(weight, 0) for weight in tests["weight"]],
        }
    )


def _describe_return(pool: ChannelPool, currency: str) -> str:
    if pool.iroas is None:
        return ""
    iroas, (low, high) = pool.iroas.estimate, pool.iroas.interval
    lead = (
        f"Over the {format_count(pool.iroas.test_count, 'test')} with known spend, each "
        f"{format_currency_unit(currency)} brought"
    )
    if pool.tests["is_money"].iloc[-1]:
        amount, *bounds = (format_money(value, currency) for value in (iroas, low, high))
        return f"{lead} {amount} of {pool.metric} ({' to '.join(bounds)})."
    amount, *bounds = map(format_decimal, (iroas, low, high))
    cost = ""
    if low > 0:
        cost = (
            f", so an extra {get_unit_name(pool.metric)} cost {format_money(1 / iroas, currency)}"
        )
    return f"{lead} {amount} {pool.metric} ({' to '.join(bounds)}){cost}."
