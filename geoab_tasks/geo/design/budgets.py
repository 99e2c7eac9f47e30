"""The candidates among which a budget chooses. They do not depend on the budget."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from geoab_tasks.config.design import DEFAULT_TEST_SHARE
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.calibration import list_mdes, measure_cell_errors
from geoab_tasks.geo.design.method import KChoice
from geoab_tasks.geo.estimation.estimator import Estimator

_SMALLER_SHARE_BOUNDS = ((0.10, 0.20), (0.05, 0.10), (0.025, 0.05))
_MAX_WIDENING_STEPS = 20
_WIDENING_MARGIN = 1.001  # so that the steps reach `min_mde` where they would only approach it


@dataclass(frozen=True)
class Candidate:
    choice: KChoice
    splits: tuple[Split, ...]  # the same arms at each duration
    spend: float  # the most that any of them needs


def list_smaller_share_bounds(test_share: tuple[float, float] | None) -> list[tuple[float, float]]:
    """Return the bounds of the cheaper candidates. They lie within `test_share`, if it is set."""
    min_share, max_share = test_share or (0, DEFAULT_TEST_SHARE[1])
    return [
        (max(low, min_share), high)
        for low, high in _SMALLER_SHARE_BOUNDS
        if min_share < high < max_share
    ]


def select_candidate(candidates: Iterable[Candidate], budget: float) -> Candidate:
    """Return the first candidate within `budget`, or else the last, which is the cheapest."""
    for candidate in candidates:
        if candidate.spend <= budget:
            break
    return candidate


def raise_mde(split: Split, min_mde: float, estimator: Estimator, wait_days: int) -> Split:
    """Widen a calibrated split's standard error until its MDE is at least `min_mde`.

    `min_mde` is that of a costlier candidate. A smaller test arm that backtests better does so
    mostly by chance, and to prefer it for that would double the rate of false alarms.
    """
    assert split.mde is not None
    assert split.calibration is not None
    if split.mde >= min_mde:
        return split
    caveat = (
        "This split backtests better than one with a larger budget, probably by chance. Its "
        "intervals and its detectable effect are widened to match that one's."
    )
    mde, calibration = split.mde, split.calibration
    for _ in range(_MAX_WIDENING_STEPS):
        multiplier = calibration.standard_error_multiplier * _WIDENING_MARGIN * min_mde / mde
        calibration = replace(calibration, standard_error_multiplier=multiplier)
        split = replace(split, calibration=calibration)
        mde = max(list_mdes(measure_cell_errors(estimator, split, wait_days), split))
        if mde >= min_mde:
            break
    return replace(split, mde=mde, caveats=(*split.caveats, caveat))
