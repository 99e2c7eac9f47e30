"""Thompson sampling: a page's probability is the share of posterior draws in which it is best.

Standard Thompson sampling over-explores here. The draws are therefore scaled down, and each value
gets a bonus for the future conversions that more information about it could gain.
"""

import math

import numpy as np

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows, sum_by_group
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.posterior import ConversionModel

DRAW_COUNT = 256  # also the maximum number of variants per cluster
# The draw scale multiplies the posterior standard deviation.
MIN_DRAW_SCALE = 0.33
WARMUP_CONVERSIONS = 20  # The scale is then halfway from 1 to its minimum.
SCALE_GROWTH_MIN_CONVERSIONS = 20_000
SCALE_GROWTH_PER_DECADE = 0.25
BONUS_COEFFICIENT = 0.5
# The effective horizon, in conversions, grows with the conversions so far.
INITIAL_HORIZON, HORIZON_GROWTH = 700, 0.02
PSEUDO_VISITS = 100  # per value, so that the first few visits do not determine the reference


def allocate_pages(
    model: ConversionModel, counts: ConversionCounts, rng: np.random.Generator
) -> list[tuple[Ints, Floats]]:
    """Return each cluster's pages, (variants, slots), and their probabilities, (variants,)."""
    deviations = model.sample_deviations(counts, DRAW_COUNT, rng)
    draws = model.coefficients + _compute_draw_scale(counts.conversions.sum()) * deviations
    labels = range(model.terms.cluster_count)
    contrasts = np.stack([_sample_contrasts(model, counts, deviations, label) for label in labels])
    allocation = []
    for label, bonuses in enumerate(_compute_bonuses(contrasts, counts)):
        slot_bonuses = np.split(bonuses, np.cumsum(model.terms.slot_sizes)[:-1])
        optimistic_draws = model.terms.add_bonuses(draws, label, slot_bonuses)
        pages, page_indices = find_unique_rows(model.terms.find_best_pages(optimistic_draws, label))
        allocation.append((pages, np.bincount(page_indices) / DRAW_COUNT))
    return allocation


def _sample_contrasts(
    model: ConversionModel, counts: ConversionCounts, deviations: Floats, label: int
) -> Floats:
    """Return the posterior deviations of each value's contrast: (values of all slots, draws).

    The contrast is the log rate of the best page with that value, minus the visit-weighted mean
    over the slot's values.
    """
    sizes = model.terms.slot_sizes
    pages = np.tile(model.find_best_page(label), (sum(sizes), 1))
    varied_slots = np.repeat(np.arange(len(sizes)), sizes)
    pages[np.arange(len(pages)), varied_slots] = np.concatenate([np.arange(size) for size in sizes])
    rate_deviations = model.terms.build_design(np.full(len(pages), label), pages) @ deviations.T
    is_in_cluster = counts.groups == label
    contrasts = []
    for slot, size in enumerate(sizes):
        rows = is_in_cluster & counts.has_slot(slot)
        visits = np.bincount(counts.pages[rows, slot], counts.visits[rows], size) + PSEUDO_VISITS
        slot_deviations = rate_deviations[varied_slots == slot]
        contrasts.append(slot_deviations - visits @ slot_deviations / visits.sum())
    return np.vstack(contrasts)


def _compute_bonuses(contrasts: Floats, counts: ConversionCounts) -> Floats:
    """Return (clusters, values) bonuses from `contrasts`, (clusters, values, draws).

    Like a Gittins index, the bonus is proportional to the variance when the horizon is too short to
    resolve a value's effect, and nearly to the standard deviation otherwise.
    """
    covariances = np.einsum("avd,bvd->abv", contrasts, contrasts) / contrasts.shape[2]
    variances = np.einsum("aav->av", covariances) + 1e-12
    conversions = sum_by_group(counts.groups, counts.conversions, len(contrasts))
    shares = (conversions + WARMUP_CONVERSIONS) / (conversions + WARMUP_CONVERSIONS).sum()
    # What one cluster learns also serves the others, as far as their effects are correlated.
    served_shares = np.einsum("b,abv->av", shares, covariances**2 / variances) / variances
    horizons = served_shares * (INITIAL_HORIZON + HORIZON_GROWTH * conversions.sum())
    return np.asarray(BONUS_COEFFICIENT * np.sqrt(variances * np.log1p(variances * horizons)))


def _compute_draw_scale(conversion_count: float) -> float:
    """Scale up at first, to spread the traffic, and on a long-lived site, to correct errors."""
    warmup = (1 - MIN_DRAW_SCALE) / (1 + conversion_count / WARMUP_CONVERSIONS)
    decades = math.log10(max(conversion_count / SCALE_GROWTH_MIN_CONVERSIONS, 1))
    return min(MIN_DRAW_SCALE + warmup + SCALE_GROWTH_PER_DECADE * decades, 1.0)
