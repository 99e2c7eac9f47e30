"""Splits a cluster in two if the parts respond differently to the pages.

A feature that is independent of the others forms no clusters, yet a preference may follow it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.visitors.encoding import CATEGORY_WEIGHT
from geoab_tasks.site.visitors.mixture import FeatureSpace
from geoab_tasks.site.visitors.partitioning import MAX_CLUSTERS, MIN_CLUSTER_SHARE

# Equally probable standard deviations, per slot, of the parts' difference in a value's log rate.
DIFFERENCE_SCALES = np.array([0.0, 0.2, 0.5])
BAYES_FACTOR_PER_CANDIDATE = 10  # A new split needs this multiple of the number of candidates.
BAYES_FACTOR_TO_KEEP = 3  # for a split that the current clusters already have
MAX_KEPT_OVERLAP = 0.2  # With more, the current clusters do not have the split.
BISECTION_ITERATIONS = 5


class SlotCounts(NamedTuple):
    exposure: Floats  # (nodes, values)
    conversions: Floats  # (nodes, values)


def split_by_preference(
    space: FeatureSpace, labels: Ints, current_labels: Ints, slot_counts: list[SlotCounts]
) -> Ints:
    """Return each node's label after every split that `slot_counts` support, strongest first."""
    hits = space.map.hits
    while slot_counts and labels.max() + 1 < MAX_CLUSTERS:
        parts = _list_candidate_splits(space, labels)
        is_valid = (parts @ hits > MIN_CLUSTER_SHARE * hits.sum()).all(axis=0)
        if not is_valid.any():
            break
        parts *= is_valid[:, :, None]
        # A scope is the set of clusters to split: each one alone, or all of them.
        scopes = np.vstack([np.eye(len(is_valid)), np.ones(len(is_valid))])
        is_new = is_valid & (_compute_overlap(parts * hits, current_labels) > MAX_KEPT_OVERLAP)
        candidate_counts = is_valid.sum() / scopes.sum(axis=1, keepdims=True)
        thresholds = np.where(
            scopes @ is_new, BAYES_FACTOR_PER_CANDIDATE * candidate_counts, BAYES_FACTOR_TO_KEEP
        )
        evidence = sum(_compute_log_bayes_factors(parts, scopes, slot) for slot in slot_counts)
        margins = np.where(scopes @ is_valid, evidence - np.log(thresholds), -np.inf)
        if margins.max() < 0:
            break
        scope, split = divmod(int(margins.argmax()), margins.shape[1])
        first_parts = parts[0, scopes[scope] * is_valid[:, split] > 0, split]
        for part in first_parts[np.argsort(-first_parts @ hits)][: MAX_CLUSTERS - len(is_valid)]:
            labels = np.where(part, labels.max() + 1, labels)
    return labels


def _list_candidate_splits(space: FeatureSpace, labels: Ints) -> Floats:
    """Split by each column and by 2-means. Return 0 or 1: (2 parts, clusters, splits, nodes)."""
    mixture, means = space.fit_mixture(labels), space.map.means
    thresholds = np.where(space.is_number, mixture.centers[labels], CATEGORY_WEIGHT / 2)
    is_member = labels == np.arange(len(mixture.shares))[:, None]
    points = (means - mixture.centers[labels])[:, space.is_number]
    points /= np.sqrt(mixture.pooled_variances)
    is_above = np.column_stack([means > thresholds, np.zeros(len(means), dtype=bool)]).T
    if points.shape[1] > 1:
        for nodes in is_member:
            is_above[-1, nodes] = _bisect_points(points[nodes], space.map.hits[nodes] + 1e-9)
    return np.array([is_member[:, None] & side for side in (is_above, ~is_above)], dtype=float)


def _bisect_points(points: Floats, weights: Floats) -> NDArray[np.bool_]:
    """Split centered `points` by 2-means, starting from their first principal component.

    Two groups that overlap too much to be clusters usually differ along this direction.
    """
    projections = points @ np.linalg.eigh(points.T * weights @ points)[1][:, -1]
    for _ in range(BISECTION_ITERATIONS):
        part_weights = np.stack([projections > 0, projections <= 0]) * weights
        first, second = part_weights @ points / (part_weights.sum(axis=1, keepdims=True) + 1e-9)
        projections = (points - (first + second) / 2) @ (first - second)
    return np.asarray(projections > 0)


def _compute_overlap(part_hits: Floats, current_labels: Ints) -> Floats:
    """Return the overlap, 0 to 1, of the two parts' distributions over the current clusters."""
    hits = part_hits @ np.eye(current_labels.max() + 1)[current_labels] + 1e-9
    return np.asarray((hits / hits.sum(axis=-1, keepdims=True)).min(axis=0).sum(axis=-1))


def _compute_log_bayes_factors(parts: Floats, scopes: Floats, counts: SlotCounts) -> Floats:
    """Test whether the parts' rate ratio varies over one slot's values: (scopes, splits).

    Given a value's conversions in a cluster, the number in the first part is binomial whatever the
    value's own effect. Its likelihood is taken as normal.
    """
    exposure, conversions = parts @ counts.exposure, parts @ counts.conversions
    rates = (conversions.sum(axis=-1) + 0.5) / (exposure.sum(axis=-1) + 10)
    expected = exposure * rates[..., None] + 1e-9
    shares, totals = expected[0] / expected.sum(axis=0), conversions.sum(axis=0)
    scores = np.tensordot(scopes, conversions[0] - totals * shares, axes=1)
    information = np.tensordot(scopes, totals * shares * (1 - shares), axes=1) + 1e-9
    variances = DIFFERENCE_SCALES[:, None, None, None] ** 2
    shrinkage = 1 / (1 + variances * information)
    by_value = (variances * shrinkage * scores**2 + np.log(shrinkage)).sum(axis=-1)
    # The parts' overall rate ratio is integrated out under a flat prior.
    precision = (shrinkage * information).sum(axis=-1)
    overall = (shrinkage * scores).sum(axis=-1) ** 2 / precision - np.log(precision)
    log_marginals = 0.5 * (by_value + overall)
    return np.asarray(
        np.logaddexp.reduce(log_marginals - log_marginals[0]) - np.log(len(variances))
    )
