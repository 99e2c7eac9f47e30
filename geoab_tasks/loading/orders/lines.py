"""The rows of an orders or bookings file, before they are merged by id."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geoab_tasks.loading.mapping.values import AmountTerm


@dataclass(frozen=True)
class OrderLines:
    """One row per line.

    `frame` has the target columns except amounts, and `terms` has the amounts, main amount first.
    `statuses` holds RowStatus values, and `items` the columns that identify a line's product.
    """

    frame: pd.DataFrame
    terms: list[AmountTerm]
    statuses: pd.Series | None
    items: list[pd.Series]

    def select_rows(self, mask: np.ndarray) -> "OrderLines":
        return OrderLines(
            self.frame[mask],
            [replace(term, values=term.values[mask]) for term in self.terms],
            None if self.statuses is None else self.statuses[mask],
            [item[mask] for item in self.items],
        )
