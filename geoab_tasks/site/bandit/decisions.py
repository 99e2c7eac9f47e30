"""The rule that keeps or drops each value of a slot, and a forecast of when it will.

The last axis of an array is the slot's values, with the original first. The axis before it is the
clusters, in some arrays followed by one row for all visitors.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from geoab_tasks.site.arrays import Floats, Ints

# The error rates of one look, which are divided among at least MIN_TEST_COUNT values to allow for
# repeated looks. benchmarks/site_decisions.py measures the rates over all looks.
INTERVAL_ALPHA = 0.05  # two-sided, among the values of all slots
DROP_ALPHA = 0.10  # one-sided, among the values of one slot
MIN_TEST_COUNT = 5
MIN_GAIN = 0.02  # The original's advantage, without which an equal value would stay open forever.
MAX_KEPT_REGRET = 0.05  # of a kept value's estimate, relative to the best in some cluster
FORECAST_DRAW_COUNT = 128
FORECAST_MULTIPLES = np.geomspace(1 / 4, 32, 15)  # of the visits so far

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Contrast:
    """The normal approximation of a difference of log rates."""

    mean: Floats
    std: Floats
    draws: Floats  # the first FORECAST_DRAW_COUNT

    @classmethod
    def from_draws(cls, draws: Floats) -> "Contrast":
        return cls(draws.mean(axis=0), draws.std(axis=0), draws[:FORECAST_DRAW_COUNT])

    def compute_bound(self, z_score: float | Floats) -> Floats:
        return self.mean + z_score * self.std

    def forecast(self, variance_ratio: Floats) -> "Contrast":
        """Return, for each draw, a posterior after data that scale the variance by this ratio."""
        means = self.mean + np.sqrt(1 - variance_ratio) * (self.draws - self.mean)
        return Contrast(means, np.sqrt(variance_ratio) * self.std, self.draws)


@dataclass(frozen=True)
class SlotPosterior:
    """The posterior of one slot. Its methods require at least two values."""

    log_rates: Floats  # (draws, clusters, values)
    cluster_shares: Floats  # (clusters,)
    tested_value_count: int  # in all slots, without the originals

    @cached_property
    def effects(self) -> Contrast:
        """Each value against the original: (clusters + 1, values)."""
        return Contrast.from_draws(self._all_log_rates - self._all_log_rates[..., :1])

    @cached_property
    def z_scores(self) -> Floats:
        """The half-widths of the intervals of `effects`, in standard deviations."""
        cluster_count = len(self.cluster_shares)
        value_count = max(self.tested_value_count, MIN_TEST_COUNT)
        test_counts = value_count * np.array([*[cluster_count] * cluster_count, 1])
        return np.asarray(-ndtri(INTERVAL_ALPHA / 2 / test_counts)[:, None])

    def compute_intervals(self) -> Floats:
        """Return the mean, lower bound and upper bound of `effects`, on a new first axis."""
        return np.array([self.effects.compute_bound(sign * self.z_scores) for sign in (0, -1, 1)])

    def decide(self, *, pages_differ: bool) -> NDArray[np.str_]:
        """Return "keep", "drop" or "open" for each value. A gain requires `pages_differ`."""
        is_kept, is_dropped = self._apply_rule(self._gains, self._leads)
        is_kept &= pages_differ
        is_kept[0] |= is_dropped[1:].all()
        return np.select([is_dropped, is_kept], ["drop", "keep"], "open")

    def forecast_multiples(self, visits: Ints, information: Floats) -> Floats:
        """Return each value's median traffic until a decision, as a multiple of that so far.

        It is infinite above FORECAST_MULTIPLES. `visits` are those so far, and `information` is the
        Fisher information that as much traffic again would add. Both are (clusters, values).
        """
        weights = (visits + 1) / (visits + 1).sum(axis=1, keepdims=True)
        deviations = self.log_rates - self.log_rates.mean(axis=0)
        deviations -= (deviations * weights).sum(axis=2, keepdims=True)
        by_value = np.ascontiguousarray(deviations.transpose(2, 1, 0))
        covariances = by_value @ by_value.transpose(0, 2, 1) / len(deviations)
        identity = np.eye(len(self.cluster_shares))
        projection = np.vstack([identity, self.cluster_shares])
        alternatives = _find_best_alternatives(self._all_log_rates.mean(axis=0))
        references = np.where(np.arange(alternatives.shape[1]) == 0, alternatives, 0)

        def compute_variances(multiple: float) -> Floats:
            system = identity + multiple * covariances * information.T[:, None, :]
            updated = np.linalg.solve(system, covariances)
            variances = np.einsum("rc,vcd,rd->rv", projection, updated, projection)
            return np.array(
                [
                    variances + np.take_along_axis(variances, other, axis=1)
                    for other in (references, alternatives)
                ]
            )

        current, is_decided = compute_variances(0), []
        for multiple in FORECAST_MULTIPLES:
            gain_ratio, lead_ratio = (compute_variances(multiple) / current).clip(0, 1)
            gains, leads = self._gains.forecast(gain_ratio), self._leads.forecast(lead_ratio[:-1])
            is_decided.append(np.logical_or(*self._apply_rule(gains, leads)).mean(axis=0) >= 0.5)
        return np.asarray(np.where(is_decided, FORECAST_MULTIPLES[:, None], np.inf).min(axis=0))

    def _apply_rule(self, gains: Contrast, leads: Contrast) -> tuple[Mask, Mask]:
        """Return whether each value is kept, and whether it is dropped, which takes precedence."""
        is_gain = gains.compute_bound(-self.z_scores) > 0
        effects = np.where(np.arange(is_gain.shape[-1]) == 0, MIN_GAIN, gains.mean[..., :-1, :])
        is_near_best = effects >= effects.max(axis=-1, keepdims=True) - MAX_KEPT_REGRET
        is_kept = (is_near_best & (is_gain[..., :-1, :] | is_gain[..., -1:, :])).any(axis=-2)
        z_score = -ndtri(DROP_ALPHA / max(is_gain.shape[-1], MIN_TEST_COUNT))
        return is_kept, np.asarray((leads.compute_bound(z_score) < 0).all(axis=-2))

    @cached_property
    def _all_log_rates(self) -> Floats:
        overall = np.log(self.cluster_shares @ np.exp(self.log_rates))
        return np.concatenate([self.log_rates, overall[:, None]], axis=1)

    @cached_property
    def _gains(self) -> Contrast:
        """As `effects`, but the original is compared with the best other value."""
        log_rates = self._all_log_rates
        gains = log_rates - log_rates[..., :1]
        gains[..., 0] = -gains[..., 1:].max(axis=2)
        return Contrast.from_draws(gains)

    @cached_property
    def _leads(self) -> Contrast:
        """Each value against the best other one, in each draw: (clusters, values)."""
        scores = self.log_rates.copy()
        scores[..., 0] += MIN_GAIN
        return Contrast.from_draws(
            scores - np.take_along_axis(scores, _find_best_alternatives(scores), 2)
        )


def _find_best_alternatives(scores: Floats) -> NDArray[np.intp]:
    """Return the index of the highest other score along the last axis."""
    best = scores.argmax(axis=-1, keepdims=True)
    is_best = np.arange(scores.shape[-1]) == best
    second_best = np.where(is_best, -np.inf, scores).argmax(axis=-1, keepdims=True)
    return np.asarray(np.where(is_best, second_best, best))
