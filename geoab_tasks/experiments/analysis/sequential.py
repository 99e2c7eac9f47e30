"""The sequential test that keeps the false positive rate near alpha under daily readouts.

The final analysis is at the planned end. Interim analyses are at the end of each earlier week,
and together spend a twentieth of alpha: a Haybittle-Peto boundary. It does not assume independent
daily increments, which a geo test's errors lack.
"""

import datetime as dt
from collections.abc import Callable
from typing import Literal

from geoab_tasks.geo.design.experiment import DAY, Experiment
from geoab_tasks.geo.estimation.lift import Lift

Verdict = Literal["pending", "positive", "negative", "inconclusive", "withheld"]

INTERIM_ALPHA_SHARE = 0.05


def get_decision_day(experiment: Experiment) -> dt.date:
    """Return the day of the final analysis. Only an extension before any readout moves it."""
    extension_days = sum(
        amendment.extend_days for amendment in experiment.amendments if not amendment.seen_through
    )
    return experiment.planned_end + extension_days * DAY


def list_interim_looks(experiment: Experiment) -> list[dt.date]:
    """Return the days of the interim analyses."""
    days = range(6, (get_decision_day(experiment) - experiment.start).days, 7)
    return [experiment.start + day * DAY for day in days]


def compute_interim_alpha(experiment: Experiment) -> float:
    """Return the significance level of each interim analysis."""
    return (
        experiment.split.alpha * INTERIM_ALPHA_SHARE / max(len(list_interim_looks(experiment)), 1)
    )


def compute_extension_alpha(experiment: Experiment) -> float:
    """Return the significance level after an extension that followed a readout."""
    extension_count = sum(
        bool(amendment.extend_days and amendment.seen_through)
        for amendment in experiment.amendments
    )
    return experiment.split.alpha * INTERIM_ALPHA_SHARE * 0.5**extension_count


def has_opposite_effect(experiment: Experiment, last_day: dt.date, p_value: float) -> bool:
    """Whether a one-sided test for the other direction would pass. That is never a verdict."""
    alpha = (
        experiment.split.alpha if last_day >= experiment.end else compute_interim_alpha(experiment)
    )
    return experiment.split.alternative != "two-sided" and 1 - p_value < alpha


def decide_verdict(
    experiment: Experiment, last_day: dt.date, get_lift: Callable[[dt.date], Lift | None]
) -> tuple[Verdict, dt.date | None]:
    """Return the verdict on the data up to `last_day`, and the day on which it was reached.

    A stopped test has no final analysis, since it may have been stopped for a favourable result.
    A one-sided p-value is under alpha only in the tested direction, so no verdict has the other.
    `get_lift` gives None for a day on which there is no valid lift.
    """

    def test_lift(day: dt.date, alpha: float) -> Verdict | None:
        lift = get_lift(day)
        if lift is None or lift.p_value >= alpha:
            return None
        return "positive" if lift.relative > 0 else "negative"

    end, alpha = min(last_day, experiment.end), experiment.split.alpha
    decision_day = get_decision_day(experiment)
    if last_day >= experiment.end >= decision_day:
        verdict = test_lift(end, alpha)
        if verdict and end > decision_day and verdict != test_lift(decision_day, alpha):
            # An extension after a readout is a second test, so it has a stricter level.
            is_complete = end == experiment.scheduled_end
            verdict = test_lift(end, compute_extension_alpha(experiment)) if is_complete else None
        return verdict or "inconclusive", end
    for day in list_interim_looks(experiment):
        if day <= end and (verdict := test_lift(day, compute_interim_alpha(experiment))):
            return verdict, day
    return ("inconclusive", end) if last_day >= experiment.end else ("pending", None)
