"""The segments DAG's tasks. They move artifacts to and from the stage functions."""

from geoab_tasks.segments.pipeline.tasks.extraction import extract, validate
from geoab_tasks.segments.pipeline.tasks.publication import publish
from geoab_tasks.segments.pipeline.tasks.reporting import report
from geoab_tasks.segments.pipeline.tasks.segmentation import (
    choose_k,
    cluster,
    profile,
    score,
    transform,
)
from geoab_tasks.segments.pipeline.tasks.valuation import (
    backtest_value,
    fit_value,
    profile_value,
    score_value,
)

__all__ = [
    "backtest_value",
    "choose_k",
    "cluster",
    "extract",
    "fit_value",
    "profile",
    "profile_value",
    "publish",
    "report",
    "score",
    "score_value",
    "transform",
    "validate",
]
