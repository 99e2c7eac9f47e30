"""Tests whether the holdout has its configured share. If not, the arms are not comparable."""

import math

import numpy as np
import pandas as pd

MAX_HOLDOUT_Z_SCORE = 4.5  # At 96 runs a day, a lower threshold would cause false alarms.
WINDOW_DAYS = 7


def compare_holdout_shares(days: pd.DataFrame, sticky_days: int) -> pd.DataFrame:
    """Return observed, expected and z_score for the week that ends on each date of `days`."""
    visits, share = days["visits"] + days["holdout_visits"], days["holdout_share"]
    # A visitor has the same arm in all of their visits, of which a week holds at most this many.
    design_effect = math.ceil(WINDOW_DAYS / sticky_days)
    terms = {
        "observed": days["holdout_visits"],
        "expected": visits * share,
        "variance": design_effect * visits * share * (1 - share),
    }
    daily = pd.DataFrame(terms, dtype=float).groupby(pd.DatetimeIndex(days["date"])).sum()
    weeks = daily.rolling(f"{WINDOW_DAYS}D").sum()
    deviations = (weeks["observed"] - weeks["expected"]).abs()
    return weeks.assign(z_score=deviations / np.sqrt(weeks.pop("variance").abs() + 1))


def drop_mismatched_days(days: pd.DataFrame, weeks: pd.DataFrame) -> pd.DataFrame:
    """Return the `days` that are in no week of `weeks` with a sample ratio mismatch."""
    ends = weeks.index[weeks["z_score"] > MAX_HOLDOUT_Z_SCORE]
    dates = [end - pd.Timedelta(days=offset) for end in ends for offset in range(WINDOW_DAYS)]
    return days[~days["date"].isin(dates)]


def describe_mismatch(observed: float, expected: float) -> str:
    return (
        f"Last week's holdout has {observed:,.0f} visits where {expected:,.0f} were expected, so "
        "the lift is withheld. Do many visitors share one userId, or are some visits lost?"
    )
