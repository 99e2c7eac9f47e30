"""The error distribution from which every p-value, interval, power and MDE is derived."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from geoab_tasks.choices import Alternative

MIN_COUNTERFACTUAL_RATIO = 0.01  # to the prediction; keeps a very noisy test's bounds finite


@dataclass(frozen=True)
class ErrorDistribution:
    """Untreated sales are the prediction times (1 + standard_error × Student's t).

    Lifts and errors are fractions: 0.02 is 2%. A lift is significant if it is beyond the margin
    on a side that `alternative` names.
    """

    standard_error: float
    degrees_of_freedom: float
    alternative: Alternative = "two-sided"

    @property
    def two_sided(self) -> Self:
        """For checks of validity, which look in both directions whatever the test does."""
        return replace(self, alternative="two-sided")

    def compute_margin(self, alpha: float) -> float:
        """Return the relative error that the tested sides exceed with probability `alpha`."""
        return self._compute_quantile(1 - alpha / (2 if self.alternative == "two-sided" else 1))

    def compute_p_value(self, lift: float) -> float:
        """Return the p-value of an estimated `lift`, against no effect."""
        if self.alternative == "two-sided":
            return 2 * self._compute_cdf(-abs(lift))
        return self._compute_cdf(lift if self.alternative == "less" else -lift)

    def compute_interval(self, lift: float, alpha: float) -> tuple[float, float]:
        """Return the interval of `lift`. It excludes zero on a tested side exactly if p < alpha."""
        margin = self.compute_margin(alpha)
        low = (lift - margin) / (1 + margin)
        high = (lift + margin) / max(1 - margin, MIN_COUNTERFACTUAL_RATIO)
        return min(low, lift), max(high, lift)

    def compute_power(self, true_lift: float, alpha: float) -> float:
        """Return the probability of detecting a rise of `true_lift`; for "less", such a fall."""
        margin = self.compute_margin(alpha)
        if self.alternative == "less":
            remainder = max(1 - true_lift, MIN_COUNTERFACTUAL_RATIO)
            return self._compute_cdf((1 - margin) / remainder - 1)
        return self._compute_cdf(1 - (1 + margin) / (1 + true_lift))

    def compute_mde(self, alpha: float, power: float) -> float:
        """Return the minimum detectable effect: the `true_lift` that has this `power`."""
        if self.alternative == "less":
            return 1 - (1 - self.compute_margin(alpha)) / (1 + self._compute_quantile(power))
        lower_quantile = max(1 - self._compute_quantile(power), MIN_COUNTERFACTUAL_RATIO)
        return (1 + self.compute_margin(alpha)) / lower_quantile - 1

    def _compute_quantile(self, probability: float) -> float:
        return float(self.standard_error * stdtrit(self.degrees_of_freedom, probability))

    def _compute_cdf(self, error: float) -> float:
        return float(stdtr(self.degrees_of_freedom, np.divide(error, self.standard_error)))
