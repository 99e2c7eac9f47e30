"""A latent class model of the map's visitors: within a cluster, features are independent.

Numbers are normal with a pooled variance, and each categorical feature is multinomial. Under this
model, a split by one categorical feature explains exactly as much as its labels cost.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.visitors.encoding import CATEGORY_WEIGHT, FeatureEncoder
from geoab_tasks.site.visitors.kohonen import VisitorMap

VARIANCE_FLOOR = 0.05  # A discrete number can have zero variance within every cluster.
PROBABILITY_FLOOR = 0.005  # Keeps one unusual category from determining a visitor's cluster.
OUTLIER_Z_SCORE = 3.5
# Above 1, because merging two groups loses more conversions than splitting one. Below 1.37, at
# which splitting a single normal distribution would improve the score.
NUMERIC_WEIGHT = 1.25
# One number's gain, relative to the entropy of the labels. Without a bound, a few outliers, such as
# the hours after midnight, would form a cluster.
MAX_NUMERIC_GAIN = 1.1
# A sole feature has no other to correlate with, and its categories are the only possible clusters.
SOLE_FEATURE_WEIGHT = 2.0


@dataclass(frozen=True)
class FeatureSpace:
    """A map, and the split of its columns into numbers and categorical features."""

    map: VisitorMap
    encoder: FeatureEncoder

    @cached_property
    def is_number(self) -> NDArray[np.bool_]:
        return np.array([column.kind == "number" for column in self.encoder.columns], dtype=bool)

    @cached_property
    def indicator_features(self) -> Floats:
        """(indicator columns, categorical features): 1 where the column belongs to the feature."""
        names = [column.feature for column in self.encoder.columns if column.kind != "number"]
        features, indices = np.unique(names, return_inverse=True)
        return np.eye(len(features))[indices]

    @property
    def category_weight(self) -> float:
        return SOLE_FEATURE_WEIGHT if len(self.encoder.features) == 1 else 1.0

    def compute_probabilities(self, centers: Floats) -> tuple[Floats, Floats]:
        """Return the probability of each indicator, and per feature that of none of them."""
        indicators = (centers[..., ~self.is_number] / CATEGORY_WEIGHT).clip(0, 1)
        return indicators, (1 - indicators @ self.indicator_features).clip(0, 1)

    def compute_category_entropy(self, centers: Floats) -> Floats:
        """Return the summed entropy of the categorical features for each of `centers`."""
        return np.asarray(sum(entr(p).sum(axis=-1) for p in self.compute_probabilities(centers)))

    def fit_mixture(self, labels: Ints) -> "Mixture":
        """Estimate the model from each node's label."""
        is_member = labels == np.arange(labels.max() + 1)[:, None]
        node_hits = is_member * self.map.hits
        hits = node_hits.sum(axis=1) + 1e-9
        centers = is_member @ self.map.sums / hits[:, None]
        squares = (self.map.means - centers[labels])[:, self.is_number] ** 2
        within_nodes = self.map.scatter[self.is_number] / hits.sum()
        variances = node_hits @ squares / hits[:, None] + within_nodes + VARIANCE_FLOOR
        return Mixture(self, hits / hits.sum(), centers, variances)


@dataclass(frozen=True)
class Mixture:
    """The model's parameters for one partition of the nodes."""

    space: FeatureSpace
    shares: Floats  # (clusters,)
    centers: Floats  # (clusters, columns)
    variances: Floats  # (clusters, numeric columns)

    @cached_property
    def pooled_variances(self) -> Floats:
        return self.shares @ self.variances

    def compute_discriminant(self) -> tuple[Floats, Floats]:
        """Return (weights, offsets) of each cluster's log probability, which is linear."""
        is_number = self.space.is_number
        means, precisions = self.centers[:, is_number], 1 / self.pooled_variances
        weights = np.empty_like(self.centers)
        weights[:, is_number] = means * precisions
        weights[:, ~is_number], offsets = self._compute_category_discriminant()
        return weights, offsets - 0.5 * means**2 @ precisions

    def compute_node_scores(self) -> Floats:
        """Return log probabilities, (nodes, clusters), in which an outlying number has a bound."""
        is_number, points = self.space.is_number, self.space.map.means
        weights, offsets = self._compute_category_discriminant()
        deviations = points[:, None, is_number] - self.centers[:, is_number]
        squares = np.minimum(deviations**2 / self.pooled_variances, OUTLIER_Z_SCORE**2)
        return np.asarray(points[:, ~is_number] @ weights.T + offsets - 0.5 * squares.sum(axis=2))

    def compute_score(self) -> float:
        """Return the weighted classification log-likelihood per visitor, up to a constant."""
        numeric = -0.5 * np.log(self.pooled_variances).sum()
        categorical = -self.shares @ self.space.compute_category_entropy(self.centers)
        label_entropy = entr(self.shares).sum()
        return float(
            NUMERIC_WEIGHT * numeric + self.space.category_weight * categorical - label_entropy
        )

    def compute_merge_losses(self) -> Floats:
        """Return the score lost by merging each pair of clusters: (clusters, clusters)."""
        space, shares = self.space, self.shares
        totals = shares[:, None] + shares
        label_entropy = entr(shares)[:, None] + entr(shares) - entr(totals)
        sums = shares[:, None] * self.centers
        merged_centers = (sums[:, None] + sums) / totals[:, :, None]
        entropies = shares * space.compute_category_entropy(self.centers)
        merged_entropies = totals * space.compute_category_entropy(merged_centers)
        categorical = merged_entropies - entropies[:, None] - entropies
        means = self.centers[:, space.is_number]
        scatter = (np.outer(shares, shares) / totals)[:, :, None] * (means[:, None] - means) ** 2
        within = shares[:, None] * self.variances
        numeric = 0.5 * totals[:, :, None] * np.log1p(scatter / (within[:, None] + within))
        numeric = np.minimum(NUMERIC_WEIGHT * numeric, MAX_NUMERIC_GAIN * label_entropy[:, :, None])
        return np.asarray(numeric.sum(axis=2) + space.category_weight * categorical - label_entropy)

    def _compute_category_discriminant(self) -> tuple[Floats, Floats]:
        """Return the indicators' weights, and offsets that include the clusters' log shares."""
        log_indicators, log_rest = (
            np.log(probabilities + PROBABILITY_FLOOR)
            for probabilities in self.space.compute_probabilities(self.centers)
        )
        log_odds = log_indicators - log_rest @ self.space.indicator_features.T
        return log_odds / CATEGORY_WEIGHT, np.log(self.shares) + log_rest.sum(axis=1)
