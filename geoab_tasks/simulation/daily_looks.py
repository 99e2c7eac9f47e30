"""Simulates an experiment that is read out on each of its days, with a known true lift."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd

from geoab_tasks import geo
from geoab_tasks.experiments.analysis.segment_lift import measure_segments
from geoab_tasks.experiments.analysis.sequential import decide_verdict
from geoab_tasks.geo.design.experiment import DAY, Experiment
from geoab_tasks.simulation.markets import simulate_market

HISTORY_DAYS, TEST_DAYS = 210, 28


def simulate_daily_looks(
    seed: int, *, lift_in_mdes: float = 0.0, with_naive: bool = False, segment_count: int = 0
) -> dict[str, bool]:
    """Return whether there was a verdict: on any day, before the last day, and on the last day.

    `with_naive` adds whether p < alpha on any day. `segment_count` adds whether any of that many
    random segments is significant.
    """
    market = simulate_market(40, HISTORY_DAYS + TEST_DAYS, seed=seed)
    split = geo.design_split(market.to_daily(HISTORY_DAYS), market.locations, seed=seed)
    assert split.mde is not None
    daily = market.apply_lift(
        split.test_locations, lift_in_mdes * split.mde, HISTORY_DAYS
    ).to_daily()
    experiment = Experiment("simulated", split, market.get_date(HISTORY_DAYS))
    days = [experiment.start + offset * DAY for offset in range(TEST_DAYS)]

    @cache
    def get_lift(end: dt.date) -> geo.Lift:
        rows = daily[daily["date"] <= pd.Timestamp(end)]
        return geo.measure_lift(rows, split, start=experiment.start, end=end)

    has_verdict = [
        decide_verdict(experiment, day, get_lift)[0] in ("positive", "negative") for day in days
    ]
    outcomes = {
        "ever": any(has_verdict),
        "before the end": any(has_verdict[:-1]),
        "at the end": has_verdict[-1],
    }
    if with_naive:
        outcomes["naive"] = any(get_lift(day).p_value < split.alpha for day in days)
    if segment_count:
        names = dict.fromkeys(range(segment_count), "")
        orders = _assign_segments(daily, segment_count, seed)
        results = measure_segments(orders, names, split, start=days[0], end=days[-1])
        p_values = [result.p_value for result in results if result.p_value is not None]
        outcomes["any segment"] = min(p_values, default=1) < split.alpha
    return outcomes


def _assign_segments(daily: pd.DataFrame, segment_count: int, seed: int) -> pd.DataFrame:
    """Give each order a random segment, with a mix that differs between locations."""
    rng = np.random.default_rng(seed)
    indices, location_ids = daily["location_id"].factorize()
    mixes = rng.dirichlet(np.full(segment_count, 5), len(location_ids))
    counts = rng.multinomial(daily["orders"].round().astype(int), mixes[indices]).astype(float)
    return pd.concat(
        daily.assign(segment_id=segment_id, orders=counts[:, segment_id])
        for segment_id in range(segment_count)
    )
