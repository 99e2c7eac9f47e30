"""NumPy array types that pydantic serializes losslessly, and grouping functions for them."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import PlainSerializer, PlainValidator


def _serialize_array(array: NDArray[Any]) -> dict[str, Any]:
    return {"shape": list(array.shape), "values": array.ravel().tolist()}


def _deserialize_array(serialized: dict[str, Any], dtype: DTypeLike) -> NDArray[Any]:
    return np.array(serialized["values"], dtype=dtype).reshape(serialized["shape"])


Floats = Annotated[
    NDArray[np.float64],
    PlainValidator(partial(_deserialize_array, dtype=np.float64)),
    PlainSerializer(_serialize_array),
]
Ints = Annotated[
    NDArray[np.int64],
    PlainValidator(partial(_deserialize_array, dtype=np.int64)),
    PlainSerializer(_serialize_array),
]


def sum_by_group(groups: Ints, values: Floats, group_count: int) -> Floats:
    """Sum `values`, (n,) or (n, d), by `groups`, (n,). The result has `group_count` rows."""
    totals = np.zeros((group_count, *values.shape[1:]))
    if values.ndim == 1:
        return totals + np.bincount(groups, values, group_count)
    for column in range(values.shape[1]):
        totals[:, column] = np.bincount(groups, values[:, column], group_count)
    return totals


def find_unique_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Return the sorted unique rows, and the index of each input row among them.

    Packing each row into one integer is many times faster than `np.unique(axis=0)`.
    """
    keys, key_range = np.zeros(len(rows), dtype=np.int64), 1
    for column in rows.T:
        minimum = int(column.min(initial=0))
        radix = int(column.max(initial=0)) - minimum + 1
        if key_range * radix >= 2**63:
            keys, key_range = np.unique(keys, return_inverse=True)[1], len(rows)
        keys, key_range = keys * radix + (column - minimum), key_range * radix
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first_indices], inverse
