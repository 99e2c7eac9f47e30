"""Johnson curves as a scikit-learn transformer."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.errors import DataError
from geoab_tasks.segments.features.johnson import fit_johnson_curve


class JohnsonTransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Transforms each column to approximately standard normal with a fitted Johnson curve.

    The transform preserves order and ties, and is finite outside the fitted range.

    Args:
        margin: The minimum distance from the data to a bound of the curve, in robust standard
            deviations. Must be positive.
        min_skew: A column with a lower absolute skewness is only shifted and scaled.

    Attributes:
        curves_: One `JohnsonCurve` per column, set by `fit`.
    """

    def __init__(self, *, margin: float = 0.001, min_skew: float = 0.0) -> None:
        self.margin = margin
        self.min_skew = min_skew

    def fit(self, X: ArrayLike, y: object = None) -> Self:  # noqa: N803
        """Fit a curve to each column of `X` (rows, columns). Raise DataError if margin <= 0."""
        if not self.margin > 0:
            raise DataError(f"margin must be positive; got {self.margin}.")
        self.curves_ = [
            fit_johnson_curve(column, margin=self.margin, min_skew=self.min_skew)
            for column in validate_data(self, X, dtype=float).T
        ]
        return self

    def transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Return the transformed values, with the shape of `X`."""
        check_is_fitted(self)
        columns = validate_data(self, X, dtype=float, reset=False).T
        return np.column_stack(
            [curve(column) for curve, column in zip(self.curves_, columns, strict=True)]
        )
