"""Fits the Poisson regression of terms.py, with a Laplace approximation of its posterior.

Each term family has a normal prior whose scale is estimated by empirical Bayes. The scales set how
strongly clusters are pooled, and how far interactions shrink. All `counts` here are by cluster.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from geoab_tasks.site.arrays import Floats, Ints, sum_by_group
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.terms import ModelTerms, TermFamily

# Standard deviations of the log rate, by TermFamily: 0.15 is a typical effect of about 15%.
INITIAL_PRIOR_SCALES = np.array([0.15, 0.12, 0.03, 1.0, 0.10, 0.01])
DIFFUSE_DRIFT_SCALE = 0.15  # With this scale, pages are in effect compared only within a period.
MAX_ITERATIONS = 30
LOG_RATE_TOLERANCE = 0.3  # The error after a Newton step of this size is about its square.
PRIOR_SCALE_TOLERANCE = 0.05  # relative
_NUISANCE_FAMILIES = [TermFamily.INTERCEPT, TermFamily.DRIFT]


@dataclass(frozen=True)
class ConversionModel:
    """The posterior mode of the coefficients, and the estimated prior scales."""

    terms: ModelTerms
    coefficients: Floats
    prior_scales: Annotated[Floats, Field(alias="widths")]  # by TermFamily

    @property
    def total_drift(self) -> float:
        """The log rate in the latest period minus that in the first."""
        return float(self.coefficients[self.terms.families == TermFamily.DRIFT].sum())

    def predict_log_rates(self, labels: Ints, pages: Ints) -> Floats:
        """Return the first period's log rate for each cluster label and page."""
        return np.asarray(self.terms.build_design(labels, pages) @ self.coefficients)

    def find_best_page(self, label: int) -> Ints:
        """Return the codes, (slots,), of the best page of cluster `label` at the mode."""
        return np.asarray(self.terms.find_best_pages(self.coefficients[None], label)[0])

    def sample_deviations(
        self, counts: ConversionCounts, draw_count: int, rng: np.random.Generator
    ) -> Floats:
        """Draw posterior deviations from the mode in antithetic pairs: (draws, coefficients)."""
        regression = _PoissonRegression.from_counts(self.terms, counts)
        _, factor = regression.compute_derivatives(self.coefficients, self.prior_scales)
        normal = rng.standard_normal((len(factor), draw_count // 2))
        deviations = solve_triangular(factor, normal, lower=True, trans="T", check_finite=False).T
        return np.vstack([deviations, -deviations])


def fit_model(
    terms: ModelTerms, counts: ConversionCounts, warm_start: ConversionModel | None = None
) -> ConversionModel:
    """Alternate Newton steps on the coefficients with updates of the prior scales."""
    regression = _PoissonRegression.from_counts(terms, counts)
    coefficients = regression.prior_mean
    if warm_start and warm_start.terms == terms:
        coefficients = warm_start.coefficients
    scales = warm_start.prior_scales if warm_start else INITIAL_PRIOR_SCALES
    for _ in range(MAX_ITERATIONS):
        coefficients, factor, step_size = regression.take_newton_step(coefficients, scales)
        previous_scales = scales
        scales = _update_prior_scales(terms.families, coefficients, factor, scales)
        scale_change = np.abs(scales / previous_scales - 1).max()
        if step_size < LOG_RATE_TOLERANCE and scale_change < PRIOR_SCALE_TOLERANCE:
            break
    return ConversionModel(terms, coefficients, scales)


def refit_with_scales(
    model: ConversionModel, counts: ConversionCounts, scales: Floats
) -> ConversionModel:
    """Return the posterior mode under the fixed prior `scales`."""
    regression = _PoissonRegression.from_counts(model.terms, counts)
    return ConversionModel(model.terms, regression.find_mode(model.coefficients, scales)[0], scales)


def compute_log_bayes_factor(terms: ModelTerms, counts: ConversionCounts) -> float:
    """Compare the model, under fixed priors, with the null model that has no page effects.

    Under the null, the Bayes factor ever reaches x with probability at most 1 / x, for any
    allocation and any number of looks (Ville's inequality).
    """
    regression = _PoissonRegression.from_counts(terms, counts)
    is_drift = np.array([*TermFamily]) == TermFamily.DRIFT
    scales = np.where(is_drift, DIFFUSE_DRIFT_SCALE, INITIAL_PRIOR_SCALES)
    null_scales = np.where(np.isin([*TermFamily], _NUISANCE_FAMILIES), scales, 1e-5)
    return regression.compute_log_marginal(scales) - regression.compute_log_marginal(null_scales)


@dataclass(frozen=True)
class _PoissonRegression:
    """A Poisson likelihood, with rows weighted by 1 / (1 - rate) to match Bernoulli variance."""

    design: sparse.csr_array
    exposure: Floats
    conversions: Floats
    families: Ints
    prior_mean: Floats

    @classmethod
    def from_counts(cls, terms: ModelTerms, counts: ConversionCounts) -> "_PoissonRegression":
        cluster_rates = counts.compute_group_rates(terms.cluster_count)
        weights = 1 / np.maximum(1 - cluster_rates, 0.1)[counts.groups]
        overall_rate = (counts.conversions.sum() + 0.5) / (counts.exposure.sum() + 10)
        is_cluster_intercept = np.arange(len(terms.families)) < terms.cluster_count
        return cls(
            terms.build_design_with_drift(counts),
            weights * counts.exposure,
            weights * counts.conversions,
            terms.families,
            prior_mean=np.log(overall_rate) * is_cluster_intercept,
        )

    def compute_derivatives(self, coefficients: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """Return the log posterior's gradient, and the Cholesky factor of its negative Hessian."""
        prior_precision = scales[self.families] ** -2.0
        expected = self.exposure * np.exp(self.design @ coefficients)
        gradient = (self.conversions - expected) @ self.design
        gradient -= prior_precision * (coefficients - self.prior_mean)
        weighted_design = self.design.copy()
        weighted_design.data = np.repeat(expected, np.diff(weighted_design.indptr))
        precision = (self.design.T @ weighted_design).toarray() + np.diag(prior_precision)
        return gradient, cholesky(precision, lower=True, check_finite=False)

    def take_newton_step(
        self, coefficients: Floats, scales: Floats
    ) -> tuple[Floats, Floats, float]:
        """Return new coefficients, the Cholesky factor and the full step's largest log rate change.

        A full step can overshoot, so it is damped to change no log rate by more than 1.
        """
        gradient, factor = self.compute_derivatives(coefficients, scales)
        step = cho_solve((factor, True), gradient, check_finite=False)
        step_size = float(np.abs(self.design @ step).max(initial=0))
        return coefficients + step / max(step_size, 1), factor, step_size

    def find_mode(self, coefficients: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """Take Newton steps from `coefficients`. Return the mode and the Cholesky factor."""
        for _ in range(MAX_ITERATIONS):
            coefficients, factor, step_size = self.take_newton_step(coefficients, scales)
            if step_size < 1e-3:
                break
        return coefficients, factor

    def compute_log_marginal(self, scales: Floats) -> float:
        """Return the log marginal likelihood by Laplace's method, up to a constant."""
        coefficients, factor = self.find_mode(self.prior_mean, scales)
        log_rates, term_scales = self.design @ coefficients, scales[self.families]
        log_likelihood = self.conversions @ log_rates - self.exposure @ np.exp(log_rates)
        z_scores = (coefficients - self.prior_mean) / term_scales
        log_prior = -np.log(term_scales) - 0.5 * z_scores**2
        return float(log_likelihood + log_prior.sum() - np.log(factor.diagonal()).sum())


def _update_prior_scales(
    families: Ints, coefficients: Floats, cholesky_factor: Floats, scales: Floats
) -> Floats:
    """Apply MacKay's update: the sum of squares over the effective number of parameters.

    The extra terms in the numerator and denominator come from an exponential hyperprior with mean
    INITIAL_PRIOR_SCALES. They keep a scale from collapsing to zero, which would stop exploration.
    """
    variances = (lapack.dtrtri(cholesky_factor, lower=True)[0] ** 2).sum(axis=0)
    family_count = len(TermFamily)
    effective_counts = sum_by_group(families, 1 - variances / scales[families] ** 2, family_count)
    squares = sum_by_group(families, coefficients**2, family_count)
    updated = np.sqrt((squares + scales**2) / (effective_counts + scales / INITIAL_PRIOR_SCALES))
    updated[TermFamily.INTERCEPT] = INITIAL_PRIOR_SCALES[TermFamily.INTERCEPT]
    return np.asarray(updated)
