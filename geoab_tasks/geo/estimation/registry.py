"""The estimators, by the name that the `method` parameter takes."""

from typing import get_args

from geoab_tasks.choices import EstimatorName
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.backtest import Contrast
from geoab_tasks.geo.estimation.combined import CombinedEstimator
from geoab_tasks.geo.estimation.estimator import Estimator
from geoab_tasks.geo.estimation.synthetic_control import SyntheticControl
from geoab_tasks.geo.estimation.synthetic_did import SyntheticDifferenceInDifferences
from geoab_tasks.geo.estimation.tbr import TimeBasedRegression
from geoab_tasks.geo.estimation.weighted import WeightedEstimator

# `auto` combines these.
ESTIMATORS: dict[EstimatorName, type[Estimator]] = {
    "weighted": WeightedEstimator,
    "tbr": TimeBasedRegression,
    "synthetic_control": SyntheticControl,
    "synthetic_did": SyntheticDifferenceInDifferences,
}


def build_estimator(method: EstimatorName, timeline: Timeline, contrast: Contrast) -> Estimator:
    """Raise DataError for an unknown `method`."""
    if method not in get_args(EstimatorName):
        raise DataError(describe_unknown_name("method", str(method), get_args(EstimatorName)))
    if method != "auto":
        return ESTIMATORS[method](timeline)
    members = {name: estimator_class(timeline) for name, estimator_class in ESTIMATORS.items()}
    return CombinedEstimator(members, contrast)
