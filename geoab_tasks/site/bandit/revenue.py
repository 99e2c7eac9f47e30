"""The two-part model of revenue per visit: the conversion rate times the mean amount.

The mean amount is a quasi-Poisson regression on the conversion model's terms. The two posteriors
are independent, so their coefficients and draws add on the log scale.
"""

from dataclasses import dataclass, replace

import numpy as np

from geoab_tasks.site.arrays import Floats, Ints, sum_by_group
from geoab_tasks.site.bandit.amounts import (
    MIN_LIMIT_RANK,
    compute_amount_cap,
    compute_upper_quartile,
    find_rescaled_amounts,
    find_suspect_amounts,
)
from geoab_tasks.site.bandit.conversion_counts import (
    MAX_PERIODS,
    MIN_CONVERSIONS_PER_PERIOD,
    ConversionCounts,
)
from geoab_tasks.site.bandit.posterior import ConversionModel

MIN_AMOUNTS = 2 * MIN_LIMIT_RANK  # positive ones; with fewer, forged amounts could be the median
MIN_DISPERSION = 0.01  # A fixed price has no variance.
POOLING_AMOUNTS = 20  # the weight of the pooled dispersion in a cluster's, in amounts
# A negligible conversion rate turns off the regression's correction for Bernoulli variance.
_VISITS_PER_EXPOSURE = 1e6


@dataclass(frozen=True)
class AmountStatistics:
    """Capped amounts, in the form that `fit_model` takes."""

    # By cluster. `exposure` is the number of amounts, and `conversions` their sum in units of the
    # cluster's mean. Both are divided by the dispersion.
    counts: ConversionCounts
    cluster_means: Floats
    dispersion: float  # the squared coefficient of variation within clusters
    # The derivative of the log capped mean by the log of all amounts. Capping shrinks every
    # effect by this factor, which would favor a discount.
    elasticity: float

    @classmethod
    def from_amounts(
        cls,
        batches: Ints,
        labels: Ints,
        pages: Ints,
        strata: Ints,
        amounts: Floats,
        cluster_count: int,
    ) -> "AmountStatistics | None":
        """Summarize one row per conversion, oldest first. Return None below MIN_AMOUNTS."""
        is_usual = ~find_rescaled_amounts(amounts)
        batches, labels, pages = batches[is_usual], labels[is_usual], pages[is_usual]
        strata, amounts = strata[is_usual], amounts[is_usual]
        if np.count_nonzero(amounts) < MIN_AMOUNTS:
            return None
        units = _compute_cluster_quartiles(labels, amounts, cluster_count)
        amounts = amounts / units[labels]
        is_kept = ~find_suspect_amounts(amounts, pages)
        batches, labels, amounts = batches[is_kept], labels[is_kept], amounts[is_kept]
        capped = amounts.clip(max=compute_amount_cap(amounts))
        # The derivative overstates the shrinkage if the cap only trims a narrow range of prices.
        # In a heavy tail, the shrinkage is at most about twice the share of revenue removed.
        derivative = capped[capped == amounts].sum() / capped.sum()
        elasticity = max(derivative, (capped.sum() / amounts.sum()) ** 2)

        sizes = np.bincount(labels, minlength=cluster_count)
        means = (sum_by_group(labels, capped, cluster_count) + capped.mean()) / (sizes + 1)
        ratios = capped / means[labels]
        squares = np.maximum((ratios - 1) ** 2, MIN_DISPERSION)
        pooled = POOLING_AMOUNTS * squares.mean()
        dispersions = (sum_by_group(labels, squares, cluster_count) + pooled) / (
            sizes + POOLING_AMOUNTS
        )
        weights = 1 / dispersions[labels]
        period_count = min(len(labels) // MIN_CONVERSIONS_PER_PERIOD, MAX_PERIODS)
        # A batch is never split, since its rows may be sorted by page or by amount.
        periods = batches.searchsorted(batches) * period_count // len(labels)
        rows = ConversionCounts(
            labels,
            periods,
            pages[is_kept],
            visits=_VISITS_PER_EXPOSURE * weights,
            exposure=weights,
            conversions=weights * ratios,
            strata=strata[is_kept],
        )
        counts = rows.aggregate_by(labels, rows.pages)
        return cls(counts, units * means, float(squares.mean()), float(elasticity))

    def rescale_model(self, model: ConversionModel) -> ConversionModel:
        """Convert a fit to `counts` into a model of the log mean amount, in the amounts' unit."""
        model = replace(
            model,
            coefficients=model.coefficients / self.elasticity,
            prior_scales=model.prior_scales / self.elasticity,
        )
        calibration_factor = compute_calibration_factor(model, self.counts, self.counts.exposure)
        intercepts = np.zeros_like(model.coefficients)
        intercepts[: len(self.cluster_means)] = np.log(calibration_factor * self.cluster_means)
        return replace(model, coefficients=model.coefficients + intercepts)


@dataclass(frozen=True, kw_only=True)
class RevenueModel(ConversionModel):
    """The posterior of log revenue per visit. Its `counts` arguments are conversion counts."""

    conversion_model: ConversionModel
    amount_model: ConversionModel  # fitted to `statistics.counts`
    statistics: AmountStatistics

    @classmethod
    def from_parts(
        cls,
        conversion_model: ConversionModel,
        amount_model: ConversionModel,
        statistics: AmountStatistics,
    ) -> "RevenueModel":
        rescaled = statistics.rescale_model(amount_model)
        total = replace(
            conversion_model,
            coefficients=conversion_model.coefficients + rescaled.coefficients,
            prior_scales=np.hypot(conversion_model.prior_scales, rescaled.prior_scales),
        )
        return cls(
            **vars(total),
            conversion_model=conversion_model,
            amount_model=amount_model,
            statistics=statistics,
        )

    def sample_deviations(
        self, counts: ConversionCounts, draw_count: int, rng: np.random.Generator
    ) -> Floats:
        deviations = self.conversion_model.sample_deviations(counts, draw_count, rng)
        statistics = self.statistics
        amount_deviations = self.amount_model.sample_deviations(statistics.counts, draw_count, rng)
        return deviations + amount_deviations / statistics.elasticity


def compute_calibration_factor(
    model: ConversionModel, counts: ConversionCounts, sizes: Floats
) -> float:
    """Return the ratio of `counts.conversions` to the prediction for `sizes`, one per row.

    Rows of a negative stratum are excluded, since they are of no current page.
    """
    rates = np.exp(model.predict_log_rates(counts.groups, counts.pages))
    is_current = counts.strata >= 0
    return float((counts.conversions @ is_current + 0.5) / ((sizes * rates) @ is_current + 0.5))


def _compute_cluster_quartiles(labels: Ints, amounts: Floats, cluster_count: int) -> Floats:
    """Return each cluster's upper quartile, or the overall one below MIN_AMOUNTS."""
    samples = (amounts[labels == label] for label in range(cluster_count))
    return np.array(
        [
            compute_upper_quartile(sample if np.count_nonzero(sample) >= MIN_AMOUNTS else amounts)
            for sample in samples
        ]
    )
