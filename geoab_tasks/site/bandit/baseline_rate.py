"""Detects abrupt site-wide changes in the conversion rate, such as a sale or an outage.

Allocation varies over time, so such a change would be confounded with the pages favored during it.
The multiplier changes only on a significant deviation. If it tracked every fluctuation, it would
absorb the model's own errors, and the model would never correct them.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from geoab_tasks.site.arrays import Floats

DECAY_WINDOWS = np.array([10.0, 100.0, 1000.0])  # in expected conversions
CHANGE_Z_THRESHOLD = 3.5
RELATIVE_MODEL_ERROR = 0.05  # tolerated prediction error, as on newly allocated pages
# The squared relative error of a model fitted to n conversions is about this / n. Without it, the
# gain from the first good pages would be taken for a rise in demand.
ESTIMATION_VARIANCE = 10
VARIANCE_OFFSET = 5  # Keeps the first few conversions from being detected as a change.


@dataclass(frozen=True)
class BaselineRate:
    """The ratio of the site's current conversion rate to the model's prediction."""

    multiplier: Annotated[float, Field(alias="value")] = 1.0
    # Decayed totals since the last detected change, one per decay window.
    observed: Floats = field(default_factory=lambda: np.zeros(len(DECAY_WINDOWS)))
    expected: Floats = field(default_factory=lambda: np.zeros(len(DECAY_WINDOWS)))
    variance: Floats = field(default_factory=lambda: np.zeros(len(DECAY_WINDOWS)))

    def add_batch(
        self, conversions: float, predicted_conversions: float, fitted_conversions: float
    ) -> "BaselineRate":
        """Return the state after a batch. `predicted_conversions` excludes the multiplier."""
        batch_expected = self.multiplier * predicted_conversions
        decay = np.exp(-batch_expected / DECAY_WINDOWS)
        observed = decay * self.observed + conversions
        expected = decay * self.expected + batch_expected
        estimation_variance = ESTIMATION_VARIANCE * batch_expected**2 / (fitted_conversions + 1)
        variance = decay**2 * self.variance + batch_expected + estimation_variance
        z_scores = np.abs(observed - expected) / np.sqrt(
            variance + (RELATIVE_MODEL_ERROR * expected) ** 2 + VARIANCE_OFFSET
        )
        window = z_scores.argmax()
        if z_scores[window] < CHANGE_Z_THRESHOLD:
            return BaselineRate(self.multiplier, observed, expected, variance)
        multiplier = self.multiplier * (observed[window] + 1) / (expected[window] + 1)
        return BaselineRate(float(multiplier))
