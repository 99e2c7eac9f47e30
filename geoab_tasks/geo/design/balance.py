"""How representative a test arm is of its market, and how exposed the control is to its ads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.geo.data.arrays import Floats, divide_or_zero
from geoab_tasks.geo.data.distances import EARTH_RADIUS_KM, find_nearest
from geoab_tasks.geo.data.locations import has_enough_coordinates, index_locations, select_points
from geoab_tasks.geo.data.panel import Panel, build_membership_mask
from geoab_tasks.geo.data.split import Split

SIZE_CLASS_NAMES = ("large", "medium", "small")
MAX_DEFAULT_SEPARATION_KM = 25.0  # above the smallest radius that ad platforms put around a city
SEPARATION_PER_RADIUS = 0.1
# Ads and shoppers travel beyond the targeted area.
SPILLOVER_RADIUS_PER_SEPARATION = 2


@dataclass(frozen=True)
class SizeClass:
    """The share of the market's volume, and of the test arm's, in locations of this size."""

    name: str
    market_share: float
    test_share: float


@dataclass(frozen=True)
class Spillover:
    """The nearest pair across the arms, and the control's volume within `radius_km` of the test."""

    nearest_km: float
    test_location: str
    control_location: str
    radius_km: float
    exposed_share: float


def classify_sizes(shares: Floats) -> Floats:
    """(locations, 3): each share in its size class's column. Each class is a third of the total."""
    order = np.argsort(-shares, kind="stable")
    larger_totals = np.empty(len(shares))
    larger_totals[order] = np.cumsum(shares[order]) - shares[order]
    size_classes = np.minimum(3 * larger_totals / shares.sum(), 2).astype(int)
    return np.asarray(np.eye(3)[size_classes] * shares[:, None])


def compute_imbalance(volumes: Floats, market_volumes: Floats) -> Floats:
    """Return the total variation distance of (classes, ...) from the market's (classes,)."""
    gaps = divide_or_zero(volumes, volumes.sum(axis=0))
    np.subtract(gaps.T, market_volumes / market_volumes.sum(), out=gaps.T)
    return np.asarray(np.abs(gaps, out=gaps).sum(axis=0) / 2)


def compare_size_mix(panel: Panel, split: Split) -> tuple[tuple[SizeClass, ...], float]:
    """Return each size class's shares, and the test arm's imbalance."""
    size_shares = classify_sizes(panel.shares)
    market = size_shares.sum(axis=0)
    test = build_membership_mask(panel.location_ids, split.test_locations) @ size_shares
    shares = (market / market.sum()).tolist(), (test / test.sum()).tolist()
    return tuple(map(SizeClass, SIZE_CLASS_NAMES, *shares)), float(compute_imbalance(test, market))


def compute_default_separation_km(points: Floats) -> float:
    """Return a tenth of the root-mean-square radius of unit vectors, up to 25 km."""
    radius_km = EARTH_RADIUS_KM * np.sqrt(points.var(axis=0).sum())
    return float(f"{min(MAX_DEFAULT_SEPARATION_KM, SEPARATION_PER_RADIUS * radius_km):.2g}")


def measure_spillover(panel: Panel, split: Split, locations: pd.DataFrame) -> Spillover | None:
    """Return None if an arm, or too much of the split, has no coordinates."""
    located = index_locations(locations).dropna()
    test_ids, control_ids = (
        [location_id for location_id in arm if location_id in located.index]
        for arm in (split.test_locations, split.control_locations)
    )
    in_arms = panel.select_locations(split.locations)
    if not (test_ids and control_ids and has_enough_coordinates(in_arms, located)):
        return None
    distances_km, test_indices = find_nearest(
        select_points(located, control_ids), select_points(located, test_ids)
    )
    separation_km = compute_default_separation_km(select_points(located, sorted(located.index)))
    radius_km = SPILLOVER_RADIUS_PER_SEPARATION * separation_km
    exposed_ids = np.array(control_ids, dtype=object)[distances_km <= radius_km]
    control_volume = panel.sum_locations(split.control_locations).sum()
    control_index = distances_km.argmin()
    return Spillover(
        nearest_km=float(distances_km[control_index]),
        test_location=test_ids[test_indices[control_index]],
        control_location=control_ids[control_index],
        radius_km=radius_km,
        exposed_share=float(panel.sum_locations(exposed_ids).sum() / control_volume),
    )
