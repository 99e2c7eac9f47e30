"""Converts an assignment of regions into a Split of locations."""

import numpy as np

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.geo.data.arrays import Ints, Mask
from geoab_tasks.geo.data.distances import find_nearest
from geoab_tasks.geo.data.locations import NO_COORDINATES_REASON
from geoab_tasks.geo.data.soft_launch import SOFT_LAUNCH_MESSAGE
from geoab_tasks.geo.data.split import CONTROL, Split
from geoab_tasks.geo.design.balance import compute_default_separation_km, compute_imbalance
from geoab_tasks.geo.design.inputs import DesignInputs
from geoab_tasks.geo.design.objective import DEFAULT_MAX_IMBALANCE, Objective
from geoab_tasks.geo.design.regions import BUFFER, Regions
from geoab_tasks.geo.design.search import RegionAssignment
from geoab_tasks.geo.estimation.holdout import get_max_wait_days

OVER_TARGET_LIMIT = -2  # like BUFFER, an arm number of locations that are left out
MIN_REPORTED_IMBALANCE = DEFAULT_MAX_IMBALANCE + 0.05
MIN_REPORTED_SHARE_VIOLATION = 0.005
MAX_DEFAULT_BUFFER_SHARE = 0.5  # of the control groups' volume


def assign_locations(inputs: DesignInputs, assignment: RegionAssignment) -> Ints:
    """(locations,): arm numbers, with buffers only where the test arm is near."""
    arms = _assign_buffers(inputs, assignment)
    if limit := inputs.options.max_targets_per_arm:
        arms[_mask_excess_controls(inputs, arms == CONTROL, limit)] = OVER_TARGET_LIMIT
    return arms


def has_enough_control(inputs: DesignInputs, assignment: RegionAssignment) -> bool:
    """Whether the buffers leave a control, and at the default separation most of its volume."""
    is_control = assignment.arms[assignment.regions.labels] == CONTROL
    is_kept = _assign_buffers(inputs, assignment) == CONTROL
    if inputs.options.min_separation_km is not None or inputs.groups is None:
        return bool(is_kept.any())
    min_share = (1 - MAX_DEFAULT_BUFFER_SHARE) * (inputs.shares @ is_control)
    return bool(inputs.shares @ is_kept > min_share)


def compute_share_violation(objective: Objective, assignment: RegionAssignment) -> float:
    """Return the distance of the test share from the objective's bounds; 0 within them."""
    inputs = objective.inputs
    share = float(inputs.shares @ (assign_locations(inputs, assignment) > CONTROL))
    low, high = objective.share_bounds
    return max(low - share, share - high, 0)


def list_separations_km(inputs: DesignInputs) -> list[float]:
    """Return the separations to try, in order: the option's value, or the default and fractions."""
    if inputs.options.min_separation_km is not None:
        return [inputs.options.min_separation_km]
    if inputs.points is None:
        return [0.0]
    default_km = compute_default_separation_km(inputs.points)
    return [default_km, default_km / 2, default_km / 5, 0.0]


def build_split(objective: Objective, assignment: RegionAssignment) -> Split:
    """Return the split, without `mde` or `calibration`."""
    inputs, options, regions = objective.inputs, objective.inputs.options, assignment.regions
    arms = assign_locations(inputs, assignment)
    location_ids = np.array(inputs.timeline.location_ids, dtype=object)
    control, *cells = (tuple(location_ids[arms == arm]) for arm in range(options.cells + 1))
    reasons = {
        BUFFER: f"a buffer within {regions.separation_km:g} km of the test group",
        OVER_TARGET_LIMIT: f"the control is limited to {options.max_targets_per_arm} targets",
    }
    excluded = inputs.excluded.copy()
    for arm, reason in reasons.items():
        excluded |= dict.fromkeys(location_ids[arms == arm], reason)
    return options.build_split(
        cells=tuple(cells),
        control_locations=control,
        min_separation_km=regions.separation_km,
        excluded=excluded,
        regions=_number_regions(inputs, arms, regions),
        caveats=_list_caveats(objective, assignment),
    )


def _assign_buffers(inputs: DesignInputs, assignment: RegionAssignment) -> Ints:
    regions = assignment.regions
    arms = np.append(assignment.arms, BUFFER)[regions.labels]
    # Regions of groups have no buffers between them, so any of their controls may become one.
    candidates = np.flatnonzero(arms == (CONTROL if inputs.groups else BUFFER))
    if inputs.points is not None and regions.separation_km and (arms > CONTROL).any():
        treated_points = inputs.select_treated_points(arms > CONTROL)
        distances_km, _ = find_nearest(inputs.points[candidates], treated_points)
        arms[candidates] = np.where(distances_km > regions.separation_km, CONTROL, BUFFER)
    return arms


def _mask_excess_controls(inputs: DesignInputs, is_control: Mask, limit: int) -> Mask:
    """Mask the controls outside the `limit` targets that are forced or have most volume."""
    targets = inputs.target_labels
    volumes = np.bincount(targets, inputs.shares * is_control)
    order = np.lexsort((-volumes, np.bincount(targets, inputs.is_forced_control) == 0))
    kept_targets = order[np.isin(order, targets[is_control])][:limit]
    return np.asarray(is_control & ~np.isin(targets, kept_targets))


def _number_regions(inputs: DesignInputs, arms: Ints, regions: Regions) -> dict[str, int]:
    """Region ids from 1. A buffer that became a control joins the nearest control's region."""
    points, labels = inputs.points, regions.labels.copy()
    is_reassigned_buffer = (labels == BUFFER) & (arms == CONTROL)
    control_indices = np.flatnonzero((labels != BUFFER) & (arms <= CONTROL))
    if points is not None and is_reassigned_buffer.any():
        _, nearest = find_nearest(points[is_reassigned_buffer], points[control_indices])
        labels[is_reassigned_buffer] = labels[control_indices[nearest]]
    pairs = zip(inputs.timeline.location_ids, labels.tolist(), strict=True)
    return {location_id: label + 1 for location_id, label in pairs if label != BUFFER}


def _list_caveats(objective: Objective, assignment: RegionAssignment) -> tuple[str, ...]:
    inputs = objective.inputs
    is_test = assign_locations(inputs, assignment) > CONTROL
    caveats = []
    if rows := inputs.timeline.soft_launch_rows:
        dates = inputs.timeline.to_date(rows[0]), inputs.timeline.to_last_date(rows[-1])
        caveats.append(
            Diagnostic("soft_launch", "info", SOFT_LAUNCH_MESSAGE, (), *dates).describe()
        )
    if inputs.points is None:
        caveats.append(
            f"Each {inputs.options.group_by or 'location'} is a region, because "
            f"{NO_COORDINATES_REASON}. Maps, k-means, the Zalando comparison and the separation "
            "between the arms are left out."
        )
    if compute_share_violation(objective, assignment) > MIN_REPORTED_SHARE_VIOLATION:
        low, high = objective.share_bounds
        caveats.append(
            f"The test group has {inputs.shares @ is_test:.0%} of the market: "
            f"no split was found within the default {low:.0%} to {high:.0%}."
        )
    separation_km, default_km = assignment.regions.separation_km, list_separations_km(inputs)[0]
    if separation_km < default_km:
        caveats.append(
            f"The arms are kept {separation_km:g} km apart: no split was found at the default "
            f"{default_km:g} km, so more ads may spill over."
        )
    imbalance = compute_imbalance(is_test @ inputs.size_shares, inputs.market_size_mix)
    if inputs.options.max_imbalance is None and imbalance > MIN_REPORTED_IMBALANCE:
        caveats.append(
            "The test group's mix of large and small locations is unlike the market's, "
            "so its lift may not generalise to the rest."
        )
    if inputs.wait_days > get_max_wait_days(inputs.screened_timeline):
        caveats.append(
            f"The history is too short to backtest a wait of {inputs.wait_days} days before "
            "the start. Design again nearer to it."
        )
    return tuple(caveats)
