"""The BG/NBD model of repeat buying (Fader, Hardie and Lee 2005).

Each customer books at a gamma(r, alpha) distributed rate, and drops out after each repeat booking
with a beta(a, b) distributed probability. Times are in days.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, betaln, digamma, expit, gammaln

from geoab_tasks.clustering.arrays import Floats

# A normal prior on the logarithms of the parameters. It matters only if repeats are very few.
_PRIOR_MEAN, _PRIOR_VARIANCE = np.log([0.5, 60, 0.7, 3]), 4
_LOG_PARAMETER_BOUNDS = (-8, 10)
_QUADRATURE_NODES = 12


@dataclass(frozen=True, eq=False)
class RepeatSummary:
    """Each customer's sufficient statistics: x, t_x and T in the paper."""

    repeat_counts: Floats
    last_repeat_times: Floats  # since the first booking; 0 without a repeat
    tenures: Floats


@dataclass(frozen=True)
class BgNbd:
    r: float
    alpha: float
    a: float
    b: float

    def predict_repeats(self, summary: RepeatSummary, horizon: float) -> Floats:
        """Return each customer's expected number of bookings in the next `horizon` days.

        The dropout probability is integrated numerically, because the paper's hypergeometric
        series overflows for frequent customers.
        """
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
        counts, indices = np.unique(summary.repeat_counts, return_inverse=True)
        dropout = betaincinv(self.a, self.b + counts[:, None], (nodes + 1) / 2).clip(1e-12)[indices]
        shapes = (self.r + summary.repeat_counts)[:, None]
        exposures = (horizon / (self.alpha + summary.tenures))[:, None]
        if_active = -np.expm1(-shapes * np.log1p(dropout * exposures)) / dropout @ weights / 2
        return np.asarray(if_active * expit(-self.compute_dropout_log_odds(summary)))

    def compute_dropout_log_odds(self, summary: RepeatSummary) -> Floats:
        x = summary.repeat_counts
        silence = np.log((self.alpha + summary.tenures) / (self.alpha + summary.last_repeat_times))
        log_odds = np.log(self.a / (self.b + (x - 1).clip(0))) + (self.r + x) * silence
        return np.where(x > 0, log_odds, -np.inf)


def fit_bgnbd(summary: RepeatSummary) -> BgNbd:
    """Return the maximum a posteriori parameters."""
    x = summary.repeat_counts
    counts, frequencies = np.unique(x, return_counts=True)
    repeaters = RepeatSummary(*(values[x > 0] for values in vars(summary).values()))

    def compute_loss(log_parameters: Floats) -> tuple[float, Floats]:
        r, alpha, a, b = parameters = np.exp(log_parameters)
        # The likelihood is that of a customer who is still active, times 1 + the dropout odds.
        log_scales = np.log1p(summary.tenures / alpha)
        count_terms = gammaln(r + counts) - gammaln(r) + betaln(a, b + counts) - betaln(a, b)
        log_odds = BgNbd(r, alpha, a, b).compute_dropout_log_odds(repeaters)
        log_likelihood = (
            frequencies @ count_terms
            - (r + x) @ log_scales
            - x.sum() * np.log(alpha)
            + np.logaddexp(0, log_odds).sum()
        )
        dropped, repeats = expit(log_odds), repeaters.repeat_counts
        at_end, at_last = alpha + repeaters.tenures, alpha + repeaters.last_repeat_times
        a_term = frequencies @ (digamma(a + b) - digamma(a + b + counts))
        gradient = [
            frequencies @ (digamma(r + counts) - digamma(r))
            - log_scales.sum()
            + dropped @ np.log(at_end / at_last),
            len(x) * r / alpha
            - (r + x) @ (1 / (alpha + summary.tenures))
            + dropped @ ((r + repeats) * (1 / at_end - 1 / at_last)),
            a_term + dropped.sum() / a,
            a_term
            + frequencies @ (digamma(b + counts) - digamma(b))
            - dropped @ (1 / (b + repeats - 1)),
        ]
        deviations = log_parameters - _PRIOR_MEAN
        return (
            deviations @ deviations / (2 * _PRIOR_VARIANCE) - log_likelihood,
            deviations / _PRIOR_VARIANCE - parameters * gradient,
        )

    bounds = [_LOG_PARAMETER_BOUNDS] * len(_PRIOR_MEAN)
    return BgNbd(*np.exp(minimize(compute_loss, _PRIOR_MEAN, jac=True, bounds=bounds).x))
