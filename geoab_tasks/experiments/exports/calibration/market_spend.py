"""Relates a test's change in spend to the whole market's spend, which is what a model sees."""

from dataclasses import dataclass

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.analysis.spend import BASELINE_DAYS
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.design.experiment import DAY, Experiment


@dataclass(frozen=True)
class MarketSpend:
    """One channel's spend. The daily figures are as if the test had covered the whole market."""

    channel: str  # as the spend spells it
    spend_share: float  # the test locations' share of the channel's spend
    daily_baseline: float  # without the test
    daily_change: float
    actual_total: float  # in the whole market, from the start to the end of the cooldown


def measure_market_spend(
    spend: pd.DataFrame, experiment: Experiment, incremental_spend: float
) -> MarketSpend:
    """`spend` has date, location_id, channel and cost.

    Raises DataError, with a clause as its message, if the spend cannot be determined.
    """
    dates = pd.date_range(experiment.start - BASELINE_DAYS * DAY, experiment.final_day)
    rows = _select_channel(spend[spend["date"].isin(dates)], experiment)
    costs = _pivot_costs(rows, dates)
    test_ids = list(experiment.split.test_locations)
    test_costs = costs.reindex(columns=test_ids, fill_value=0.0)
    is_before = dates < pd.Timestamp(experiment.start)
    is_treated = ~is_before & (dates <= pd.Timestamp(experiment.end))
    is_counted = experiment.mask_counted(dates[is_treated], test_ids)

    # Daily spend by location. A day without any row before the start may just not be loaded.
    usual = costs[is_before & dates.isin(rows["date"])].mean().fillna(0.0)
    test_usual = usual.reindex(test_ids, fill_value=0.0)[is_counted.any()]
    test_actual = test_costs[is_treated].where(is_counted).mean()[is_counted.any()].fillna(0.0)
    weights = test_usual + test_actual
    if not weights.sum() > 0:
        raise DataError("its test locations no longer have any spend of its channel")
    # In a roll-out, or with exclusions, locations count on different numbers of days.
    change = incremental_spend * weights.sum() / (weights * is_counted.sum()).sum()
    if test_usual.sum() > 0:
        baseline, share = max(test_actual.sum() - change, 0.0), test_usual.sum() / usual.sum()
    else:
        elsewhere = costs[is_treated].drop(columns=test_ids, errors="ignore").mean().sum()
        baseline, share = 0.0, test_actual.sum() / (test_actual.sum() + elsewhere)
    window_costs = costs[~is_before]
    actual_total = window_costs.mean().sum() * len(window_costs)
    channel = rows["channel"].mode()[0]
    return MarketSpend(channel, share, baseline / share, change / share, actual_total)


def _select_channel(rows: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    channels = rows["channel"].astype("str").str.casefold()
    if experiment.channel:
        rows = rows[channels == experiment.channel.casefold()]
    elif channels.nunique() > 1:
        raise DataError(
            "it was launched without --channel, and its spend is of several: "
            f"{format_list(rows['channel'].dropna().unique())}"
        )
    if rows["channel"].isna().all():
        raise DataError("the market's spend no longer has its channel and dates")
    return rows


def _pivot_costs(rows: pd.DataFrame, dates: pd.DatetimeIndex) -> pd.DataFrame:
    """Dates by location ids: 0 where there is no row, and NaN where the cost is blank."""
    keys = [rows["date"], rows["location_id"].fillna("")]
    totals = rows["cost"].astype(float).groupby(keys).sum(skipna=False)
    return totals.unstack(fill_value=0.0).reindex(dates, fill_value=0.0)
