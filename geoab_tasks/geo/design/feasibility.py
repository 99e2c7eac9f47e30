"""Finds which constraint makes a design infeasible, and its nearest feasible value."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from geoab_tasks.errors import DataError
from geoab_tasks.geo.design.options import DesignOptions

_VALUE_CONSTRAINTS = (
    "test_share",
    "min_separation_km",
    "max_targets_per_arm",
    "max_imbalance",
    "k",
)
_FORCED_CONSTRAINTS = ("force_test", "force_control")


class InfeasibleDesignError(DataError):
    """No split meets `constraint`. `nearest` is a feasible value of it, if relaxing it suffices."""

    def __init__(self, message: str, constraint: str = "", nearest: Any = None) -> None:
        super().__init__(message)
        self.constraint, self.nearest = constraint, nearest


def explain_infeasibility(
    options: DesignOptions, location_count: int, is_feasible: Callable[[DesignOptions], bool]
) -> InfeasibleDesignError:
    """Relax each constraint alone, and report the first value at which `is_feasible` holds."""
    fixes: dict[str, tuple[int, Any]] = {}  # the number of steps and the value, by constraint
    for name, values in _iterate_relaxations(options, location_count):

        def is_feasible_with(value: Any, name: str = name) -> bool:
            return is_feasible(options.model_copy(update={name: value}))

        if values and is_feasible_with(values[-1]):
            index = bisect_left(values, True, hi=len(values) - 1, key=is_feasible_with)
            fix = index, values[index]
            fixes[name] = min(fixes.get(name, fix), fix)

    descriptions = _describe_constraints(options)
    message = f"No split was found that meets {' and '.join(descriptions.values())}."
    if not fixes:
        advice = "Relaxing one of these is not enough." if len(descriptions) > 1 else "Relax it."
        return InfeasibleDesignError(f"{message} {advice}", next(iter(descriptions), ""))
    nearest = {name: value for name, (_, value) in fixes.items()}
    advice = ", or ".join(
        f"{name} = {'[]' if value == () else value}" for name, value in nearest.items()
    )
    return InfeasibleDesignError(
        f"{message} The nearest feasible value is {advice}.", *next(iter(nearest.items()))
    )


def _describe_constraints(options: DesignOptions) -> dict[str, str]:
    descriptions = {
        name: f"{name} = {value}"
        for name in _VALUE_CONSTRAINTS
        if (value := getattr(options, name)) is not None
    }
    if options.group_by:
        descriptions["group_by"] = f"group_by = {options.group_by!r}"
    if options.cells > 1:
        descriptions["cells"] = f"cells = {options.cells}"
    for name in _FORCED_CONSTRAINTS:
        if location_ids := getattr(options, name):
            descriptions[name] = f"the {len(set(location_ids))} locations of {name}"
    return descriptions


def _iterate_relaxations(
    options: DesignOptions, location_count: int
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield each constraint that is set, with its values from the nearest to the loosest."""
    shares = [percent / 100 for percent in range(101)]
    if separation_km := options.min_separation_km:
        smaller = {float(f"{km:.2g}") for km in separation_km * 0.97 ** np.arange(1, 300)}
        yield "min_separation_km", [*sorted(smaller - {separation_km}, reverse=True), 0.0]
    if options.max_targets_per_arm:
        yield "max_targets_per_arm", range(options.max_targets_per_arm + 1, location_count + 1)
    if options.max_imbalance is not None:
        yield "max_imbalance", [share for share in shares if share > options.max_imbalance]
    if options.k:
        yield "k", range(options.k + 1, location_count + 1)
    if options.test_share:
        low, high = options.test_share
        yield "test_share", [(low, share) for share in shares if share > high]
        yield "test_share", [(share, high) for share in reversed(shares) if share < low]
    yield "cells", range(options.cells - 1, 0, -1)
    for name in _FORCED_CONSTRAINTS:
        if getattr(options, name):
            yield name, [()]
