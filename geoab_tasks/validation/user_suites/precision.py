"""Refuses statistics of spread on numbers whose differences are lost in floating point.

Postgres computes them with exact numerics, and other engines with floats, so verdicts would differ.
"""

import re
from dataclasses import replace
from typing import Any

from great_expectations.validator.validator import Validator

from geoab_tasks.validation.user_suites.files import UserExpectation

_MEASURES_SPREAD = re.compile("stdev|z_scores|outliers")
_MIN_MAGNITUDE = 1e15  # from here, a mean's rounding error is comparable to a difference of 1
_MIN_RELATIVE_SPREAD = 1e-10  # leaves a float five significant digits of the spread
_QUARTILE_RANGES = {"quantiles": [0.25, 0.75], "value_ranges": [[None, None], [None, None]]}


def describe_lost_precision(validator: Validator, expectation: UserExpectation) -> str | None:
    """Return why `expectation` has no reliable verdict on the validator's batch, or None."""
    if not _MEASURES_SPREAD.search(expectation.type):
        return None
    limits = [_observe_statistic(validator, expectation, name) for name in ("min", "max")]
    if None in limits or max(map(abs, limits)) < _MIN_MAGNITUDE:
        return None
    if "outliers" in expectation.type and expectation.kwargs.get("method", "iqr") == "iqr":
        quartiles = _observe_statistic(
            validator, expectation, "quantile_values", quantile_ranges=_QUARTILE_RANGES
        )
        limits = quartiles["values"] if quartiles else limits
    low, high = limits
    magnitude = max(abs(low), abs(high))
    if magnitude < _MIN_MAGNITUDE or high - low >= _MIN_RELATIVE_SPREAD * magnitude:
        return None
    return (
        f"{expectation.columns[0]!r} has nearly equal values of 16 or more digits, whose spread "
        "is lost in floating point. Subtract a constant in the source's `query`."
    )


def _observe_statistic(
    validator: Validator, expectation: UserExpectation, name: str, **kwargs: Any
) -> Any:
    """Return a statistic of the values that `expectation` checks, or None if its query fails."""
    kwargs |= {key: expectation.kwargs.get(key) for key in ("column", "row_condition")}
    statistic = replace(expectation, type=f"expect_column_{name}_to_be_between", kwargs=kwargs)
    (validation,) = validator.graph_validate([statistic.build().configuration])
    return validation.result.get("observed_value")
