"""Transforms customer counts to the coordinates that k-means clusters.

Each retained feature is adjusted for the booking count, Johnson-transformed, standardized and
weighted. The features of one category are then projected to remove their redundant level.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.errors import DataError
from geoab_tasks.segments.features.definitions import Feature, compute_feature_table
from geoab_tasks.segments.features.johnson import JohnsonCurve, fit_johnson_curve
from geoab_tasks.segments.features.screening import REDUNDANT_LEVEL, screen_features
from geoab_tasks.segments.serialization import with_stored_keys

# Recency is a single noisy interval, and variety is largely determined by the shares.
_WEIGHTS_BY_KIND = {"recency": 0.6, "frequency": 1.0, "monetary": 1.0, "variety": 0.3}
_MAX_PRIOR_BOOKINGS = 0.5  # limits the shrinkage of a share towards the market's mean
_MIN_SKEW = 0.5
_MIN_STD = 0.5  # otherwise a nearly constant feature would isolate its few outliers
# A bound close to a zero-inflated share's zeros would make the share effectively binary.
_DEFAULT_MARGIN, _SHARE_MARGIN = 0.02, 1.0


@with_stored_keys
@dataclass(frozen=True)
class BookingCountAdjustment:
    """Subtracts a feature's expectation given the booking count, and shrinks the residual."""

    # The knots and values of a piecewise linear function.
    booking_counts: Annotated[tuple[float, ...], Field(alias="bookings")] = (1.0,)
    expected_values: Annotated[tuple[float, ...], Field(alias="usual")] = (0.0,)
    prior_bookings: float = 0.0

    def __call__(self, values: Floats, booking_counts: Floats) -> Floats:
        residuals = values - np.interp(booking_counts, self.booking_counts, self.expected_values)
        return residuals * (booking_counts / (booking_counts + self.prior_bookings))


@with_stored_keys
@dataclass(frozen=True)
class FeatureScaler:
    """The fitted transform and the weight of one feature."""

    feature: Feature
    adjustment: BookingCountAdjustment
    curve: JohnsonCurve
    mean: float
    std: Annotated[float, Field(alias="deviation")]
    weight: float

    def standardize(
        self, counts: pd.DataFrame, *, jitter_rng: np.random.Generator | None = None
    ) -> Floats:
        """Return the transformed, unweighted values, with shape (customers,).

        With `jitter_rng`, uniform noise is first added to discrete values, to break ties.
        """
        values = self.feature.compute_values(counts)
        booking_counts = counts["bookings"].to_numpy(float)
        if jitter_rng is not None:
            uniform_draws = jitter_rng.random(len(values))
            values = _add_jitter(self.feature, values, booking_counts, uniform_draws)
        return (self.curve(self.adjustment(values, booking_counts)) - self.mean) / self.std


@with_stored_keys
@dataclass(frozen=True)
class FeatureGroup:
    """The features of one category, or one RFM feature, and their projection to coordinates."""

    name: Annotated[str, Field(alias="subject")]  # the category's column, or such as "(recency)"
    scalers: Annotated[tuple[FeatureScaler, ...], Field(alias="axes")]
    # Shape (coordinates, scalers).
    projection: Annotated[tuple[tuple[float, ...], ...], Field(alias="mixing")]


@with_stored_keys
@dataclass(frozen=True)
class FeatureTransformer:
    """The fitted mapping from customer counts to coordinates."""

    groups: Annotated[tuple[FeatureGroup, ...], Field(alias="blocks")]
    drop_reasons: Annotated[dict[str, str], Field(alias="left_out")]  # by feature name

    def transform(
        self, counts: pd.DataFrame, *, jitter_rng: np.random.Generator | None = None
    ) -> Floats:
        """Return float32 coordinates (customers, dimensions). Each row is independent of others."""
        coordinates = []
        for group in self.groups:
            weighted_values = [
                scaler.weight * scaler.standardize(counts, jitter_rng=jitter_rng)
                for scaler in group.scalers
            ]
            for coefficients in group.projection:
                terms = zip(coefficients, weighted_values, strict=True)
                total = sum(coefficient * values for coefficient, values in terms if coefficient)
                coordinates.append(np.asarray(total, np.float32))
        return np.column_stack(coordinates)

    @property
    def scalers(self) -> dict[str, FeatureScaler]:
        """By feature name. Redundant levels are included, and other dropped features are not."""
        return {scaler.feature.name: scaler for group in self.groups for scaler in group.scalers}

    @property
    def coordinate_groups(self) -> list[str]:
        """The group name of each coordinate."""
        return [group.name for group in self.groups for _ in group.projection]


def fit_feature_transformer(
    counts: pd.DataFrame, features: Sequence[Feature], rules: FeatureRules
) -> FeatureTransformer:
    """Screen `features` and fit their transforms. Raise DataError if screening drops them all."""
    feature_table = compute_feature_table(counts, features)
    booking_counts = counts["bookings"].to_numpy(float)
    adjustments, weights = {}, {}
    for feature in features:
        adjustments[feature.name], weights[feature.name] = _fit_adjustment_and_weight(
            feature, feature_table[feature.name].to_numpy(), booking_counts
        )
    drop_reasons = screen_features(feature_table, features, weights, rules)

    scalers_by_group: dict[str, list[FeatureScaler]] = {}
    for feature in features:
        if drop_reasons.get(feature.name) in (None, REDUNDANT_LEVEL):
            adjustment = adjustments[feature.name]
            values = adjustment(feature_table[feature.name].to_numpy(), booking_counts)
            scaler = _fit_scaler(feature, values, adjustment, weights[feature.name])
            scalers_by_group.setdefault(feature.column or f"({feature.kind})", []).append(scaler)
    if not scalers_by_group:
        raise DataError(
            f"No feature varies among the {len(counts):,} customers, so they cannot be segmented."
        )
    groups = (
        FeatureGroup(name, tuple(scalers), _fit_projection(scalers, drop_reasons, counts))
        for name, scalers in scalers_by_group.items()
    )
    return FeatureTransformer(tuple(groups), drop_reasons)


def _add_jitter(
    feature: Feature, values: Floats, booking_counts: Floats, uniform_draws: Floats
) -> Floats:
    match feature.kind:
        case "share":
            return (values * booking_counts + uniform_draws) / (booking_counts + 1)
        case "variety":
            return values + (uniform_draws - 0.5) / booking_counts
        case "recency" | "frequency":
            return values + uniform_draws
    return values


def _fit_adjustment_and_weight(
    feature: Feature, values: Floats, booking_counts: Floats
) -> tuple[BookingCountAdjustment, float]:
    if feature.kind == "variety":
        return _fit_variety_adjustment(values, booking_counts), _WEIGHTS_BY_KIND["variety"]
    if feature.kind != "share":
        return BookingCountAdjustment(), _WEIGHTS_BY_KIND[feature.kind]
    prior_bookings = _estimate_prior_bookings(values, booking_counts)
    reliability = float(np.mean(booking_counts / (booking_counts + prior_bookings)))
    adjustment = BookingCountAdjustment(
        expected_values=(float(values.mean()),),
        prior_bookings=min(prior_bookings, _MAX_PRIOR_BOOKINGS),
    )
    # Temporal shares exist whether or not they are informative, so they get the lower weight.
    return adjustment, reliability if feature.is_temporal else reliability**0.5


def _fit_variety_adjustment(variety: Floats, booking_counts: Floats) -> BookingCountAdjustment:
    """Estimate the mean variety, which falls with the booking count, in logarithmic bins."""
    customers = pd.DataFrame({"bookings": booking_counts, "variety": variety})
    means = customers.groupby(np.round(6 * np.log(booking_counts))).mean()
    return BookingCountAdjustment(tuple(means["bookings"]), tuple(means["variety"]))


def _estimate_prior_bookings(shares: Floats, booking_counts: Floats) -> float:
    """Estimate a beta-binomial prior's strength from the within-customer correlation."""
    mean, is_repeat_customer = shares.mean(), booking_counts > 1
    if not is_repeat_customer.any() or not 0 < mean < 1:
        return 1.0
    shares, booking_counts = shares[is_repeat_customer], booking_counts[is_repeat_customer]
    mean_squares = shares * (1 - mean) ** 2 + (1 - shares) * mean**2
    covariances = (booking_counts * (shares - mean) ** 2 - mean_squares) / (booking_counts - 1)
    correlation = np.clip(np.mean(covariances) / (mean * (1 - mean)), 1e-6, 1)
    return float(1 / correlation - 1)


def _fit_scaler(
    feature: Feature, adjusted_values: Floats, adjustment: BookingCountAdjustment, weight: float
) -> FeatureScaler:
    margin = _SHARE_MARGIN if feature.count_columns else _DEFAULT_MARGIN
    curve = fit_johnson_curve(adjusted_values, margin=margin, min_skew=_MIN_SKEW)
    transformed = curve(adjusted_values)
    std = max(float(transformed.std()), _MIN_STD)
    return FeatureScaler(feature, adjustment, curve, float(transformed.mean()), std, weight)


def _fit_projection(
    scalers: list[FeatureScaler], drop_reasons: dict[str, str], counts: pd.DataFrame
) -> tuple[tuple[float, ...], ...]:
    """Return a projection that removes the redundant level's dimension but preserves distances.

    Omitting the level instead would move its customers closer to all others.
    """
    is_retained = np.array([scaler.feature.name not in drop_reasons for scaler in scalers])
    projection = np.eye(len(scalers))
    if not is_retained.all():
        share_indices = np.flatnonzero([scaler.feature.kind == "share" for scaler in scalers])
        weighted_shares = np.array(
            [scalers[i].weight * scalers[i].standardize(counts) for i in share_indices]
        )
        # The shares sum to one, so the last principal component has almost no variance. Rotate
        # the others onto the retained levels' axes (orthogonal Procrustes).
        gram_matrix = np.einsum("in,jn->ij", weighted_shares, weighted_shares)
        components = np.linalg.eigh(gram_matrix)[1][:, 1:]
        left, _, right = np.linalg.svd(components[is_retained[share_indices]])
        retained_indices = share_indices[is_retained[share_indices]]
        projection[np.ix_(retained_indices, share_indices)] = left @ right @ components.T
    return tuple(map(tuple, projection[is_retained].round(9).tolist()))
