"""Skips negligible corrections by screening, so that a lift agrees with other tools' figures."""

from dataclasses import dataclass, replace

import numpy as np

from geoab_tasks.diagnostics import Diagnostic, has_blocking
from geoab_tasks.geo.data.screening import CORRECTION_CODES, Screening
from geoab_tasks.geo.estimation.backtest import BacktestErrors
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.waves import Rollout, apply_rollout

MAX_NEGLIGIBLE_SHARE = 0.01  # of an arm's volume, for a correction to one location
MAX_NEGLIGIBLE_SHIFT = 1.0  # standard errors; the interval is widened by the shift

_CORRECTIONS_NEGLIGIBLE = Diagnostic(
    "corrections_negligible",
    "info",
    "Screening moves the lift by less than its standard error, so the figures are those of the "
    "published formula on the data as it is.",
)


@dataclass(frozen=True, eq=False)
class Estimate:
    screening: Screening
    estimator: Estimator  # for one wave at a time
    prediction: Prediction
    errors: BacktestErrors
    diagnostics: list[Diagnostic]


def skip_negligible_corrections(
    estimate: Estimate, raw_estimator: Estimator, window: EvaluationWindow, rollout: Rollout
) -> Estimate:
    """Use the unscreened data if screening changed little, and widen the error by the shift."""
    screening = estimate.screening
    if has_blocking(estimate.diagnostics) or not _are_corrections_small(screening, window):
        return estimate
    raw_prediction = apply_rollout(raw_estimator, rollout).predict(window)
    shift = abs(raw_prediction.relative_lift - estimate.prediction.relative_lift)
    if not 0 < shift < MAX_NEGLIGIBLE_SHIFT * estimate.errors.distribution.standard_error:
        return estimate
    unscreened = replace(
        screening,
        timeline=raw_estimator.timeline,
        is_broken=np.zeros_like(screening.is_broken),
        is_uncompared=np.zeros_like(screening.is_uncompared),
    )
    diagnostics = [
        diagnostic for diagnostic in estimate.diagnostics if diagnostic.code not in CORRECTION_CODES
    ]
    errors = estimate.errors.widen(shift)
    diagnostics.append(_CORRECTIONS_NEGLIGIBLE)
    return Estimate(unscreened, raw_estimator, raw_prediction, errors, diagnostics)


def _are_corrections_small(screening: Screening, window: EvaluationWindow) -> bool:
    timeline = screening.timeline
    rows = np.s_[max(timeline.start_row - len(window.rows), 0) :]
    corrections = np.abs(timeline.imputed_values - timeline.values)[rows]
    changes = corrections[timeline.is_present[rows]].sum(axis=0)
    volumes = timeline.imputed_values[window.row_slice].sum(axis=0)
    return (
        all(finding.diagnostic.severity != "warning" for finding in screening.findings)
        and not screening.excess_revenue.any()
        and all(
            changes[is_member].max() < MAX_NEGLIGIBLE_SHARE * volumes[is_member].sum()
            for is_member in (window.is_test, window.is_control)
        )
    )
