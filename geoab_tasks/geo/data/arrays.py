"""Array types and small array operations."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
# For a field of a dataclass that is staged as JSON.
SerializableInts = Annotated[
    Ints, PlainValidator(np.asarray), PlainSerializer(lambda values: values.tolist())
]

MAD_TO_STANDARD_DEVIATION = 1.4826  # for a normal distribution


def divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    """Element-wise division that gives zero wherever the denominator is not positive."""
    is_positive = np.greater(denominator, 0)
    if np.count_nonzero(is_positive) == is_positive.size:  # a masked division takes twice as long
        return np.asarray(numerator / denominator, dtype=float)
    result = np.zeros(np.broadcast(numerator, denominator).shape)
    return np.divide(numerator, denominator, out=result, where=is_positive)


def compute_median(values: Floats) -> float:
    """The median of a vector without NaN. For a short one, `np.median` takes ten times as long."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def compute_quantile(values: Floats, is_included: Mask, quantile: float, axis: int = 0) -> Floats:
    """The quantile along `axis` of the included values; 0 where none is included."""
    ordered = np.sort(np.where(is_included, values, np.inf), axis=axis)
    position = (is_included.sum(axis=axis, keepdims=True) - 1).clip(0) * quantile
    lower, upper = (
        np.take_along_axis(ordered, index.astype(np.intp), axis).squeeze(axis)
        for index in (np.floor(position), np.ceil(position))
    )
    return np.asarray(np.where(is_included.any(axis=axis), (lower + upper) / 2, 0.0))


def sum_spans(values: Floats, length: int) -> Floats:
    """Row i of the result sums rows i to i + length - 1 of `values`."""
    if length == 1:
        return values.copy()
    cumulative = values.cumsum(axis=0)
    sums = cumulative[length - 1 :].copy()
    sums[1:] -= cumulative[:-length]
    return sums


def list_runs(is_member: Mask) -> list[range]:
    """The ranges of consecutive true values in a vector."""
    edges = np.flatnonzero(np.diff(is_member, prepend=False, append=False))
    return [range(first, stop) for first, stop in edges.reshape(-1, 2)]
