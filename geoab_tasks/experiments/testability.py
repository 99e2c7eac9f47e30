"""Works out again, for a test's actual dates and waves, what its split can detect."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.history import select_history
from geoab_tasks.geo.data.panel import build_membership_mask, build_panel
from geoab_tasks.geo.data.screening import screen_timeline
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.data.timeline import build_timeline
from geoab_tasks.geo.design.assessment import MAX_TESTABLE_MDE, assess_split
from geoab_tasks.geo.design.calibration import list_mdes, measure_cell_errors
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.geo.estimation.backtest import Contrast
from geoab_tasks.geo.estimation.registry import build_estimator
from geoab_tasks.geo.estimation.waves import Rollout, apply_rollout
from geoab_tasks.parallel import limit_blas_threads


def reassess_split(
    experiment: Experiment, daily: pd.DataFrame, locations: pd.DataFrame
) -> tuple[Split, str | None, tuple[str, ...]]:
    """Return the split to freeze, the reason if it is not testable, and the caveats.

    The split has the new MDE and, for the method `auto`, the estimators' weights.
    """
    split = replace(experiment.split, mde=None)
    if daily.empty:
        return split, f"There are no orders from {experiment.history_start} to the start.", ()
    try:
        assessment = assess_split(
            daily,
            experiment.split,
            locations,
            start=experiment.start,
            method=experiment.method,
            other_durations_days=(),
        )
        mde = _measure_rollout_mde(experiment, daily) if experiment.starts else assessment.mde
    except DataError as error:
        return split, str(error), ()
    reason = assessment.reason
    if reason is None and mde > MAX_TESTABLE_MDE:
        reason = f"With these starts, only a lift of {mde:.0%} or more could be detected."
    names = dict(zip(locations["location_id"], locations["name"], strict=True))
    split = replace(split, mde=mde, estimator_weights=assessment.estimator_weights)
    return split, reason, tuple(diagnostic.describe(names) for diagnostic in assessment.diagnostics)


def _measure_rollout_mde(experiment: Experiment, daily: pd.DataFrame) -> float:
    """Backtest with the same waves, in which each location counts from its own start."""
    split = experiment.split
    panel = build_panel(daily, split.metric, split.searched_locations)
    history = select_history(panel, experiment.start, split.exclude_dates, split.treated)
    with limit_blas_threads():
        timeline = build_timeline(history, history.next_day)
        timeline = screen_timeline(timeline, revenue_cap=split.metric_cap).timeline
        delays = (experiment.get_start(key) - experiment.start for key in timeline.location_ids)
        rollout = Rollout(
            build_membership_mask(timeline.location_ids, split.test_locations),
            np.array([timeline.to_row_count(delay.days) for delay in delays]),
            timeline.to_row_count(split.duration_days),
        )
        estimator = apply_rollout(
            build_estimator(experiment.method, timeline, Contrast(split)), rollout
        )
        errors = measure_cell_errors(estimator, split, (experiment.start - history.next_day).days)
    return max(list_mdes(errors, split))
