"""Screens single locations in the test window: controls freely, test locations with care."""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Ints, Mask, divide_or_zero
from geoab_tasks.geo.data.screening.closures import MIN_SURPRISAL
from geoab_tasks.geo.data.screening.excursions import (
    MIN_LOG_RATIO,
    MIN_OUTSIDE_DAYS,
    MIN_SUPPORTING_Z_SCORE,
    MIN_Z_SCORE,
    Excursion,
    find_atypical_cells,
    find_excursions,
    score_series,
)
from geoab_tasks.geo.data.screening.findings import create_finding, summarize_cells
from geoab_tasks.geo.data.screening.model import (
    compute_deviance_residuals,
    compute_log_ratio,
    fit_demand_weights,
)
from geoab_tasks.geo.data.screening.state import ScreeningState

MIN_CONTROLS_TO_COMPARE = 3  # of two that differ, either may be the broken one
TRANSFER_TOLERANCE = 0.4  # log ratio of one location's gain to another's loss
MIN_TRANSFER_DAYS = 4  # over fewer, two amounts often match by chance
MIN_TRANSFERRED_SHARE = 0.3
MIN_FAULT_LOG_RATIO = 0.35
MAX_DONORS = 20
# By period_days. A moderate weekly departure is local demand, which nearby test locations share.
MIN_CONTROL_LOG_RATIO = {1: MIN_LOG_RATIO, 7: MIN_FAULT_LOG_RATIO}


def screen_controls(state: ScreeningState) -> Mask:
    """Leave out controls, or their days, that are far from the others. Return the broken ones."""
    window, is_control = np.s_[state.timeline.start_row :], state.is_control
    is_broken = np.zeros(len(is_control), dtype=bool)
    if (state.is_open[window].any(axis=0) & is_control).sum() < MIN_CONTROLS_TO_COMPARE:
        _compare_control_pair(state)
        return is_broken
    observed = state.observed[window][:, is_control]
    expected = (state.expected * state.is_open)[window][:, is_control]
    scales = state.scales.select(is_control)
    min_log_ratio = MIN_CONTROL_LOG_RATIO[scales.period_days]
    is_atypical = find_atypical_cells(observed, expected, scales, min_log_ratio)
    z_scores = score_series(
        observed.sum(axis=0)[None],
        expected.sum(axis=0)[None],
        scales.get_scale(len(observed)),
        min_log_ratio,
    )[0]
    is_mostly_atypical = is_atypical.sum(axis=0) > (expected > 0).sum(axis=0) / 2
    is_broken[is_control] = is_mostly_atypical | (np.abs(z_scores) >= MIN_Z_SCORE)

    state.is_typical[window, is_control] &= ~is_atypical
    state.is_typical[window, is_broken] = False
    is_outlier = state.is_open & ~state.is_typical & ~is_broken & is_control
    is_outlier[: state.timeline.start_row] = False
    state.findings += summarize_cells("control_outlier", state.timeline, is_outlier)
    if is_broken.any():
        rows, columns = state.timeline.window_rows, np.flatnonzero(is_broken)
        state.findings.append(create_finding("broken_control", state.timeline, rows, columns))
    return is_broken


def _compare_control_pair(state: ScreeningState) -> None:
    """Report two controls that diverge, naming the one that is further from the test arm."""
    start = state.timeline.start_row
    columns = np.flatnonzero(state.is_control & state.is_open[start:].any(axis=0))
    is_counted = state.is_open[start:] & state.is_open[start:, columns].all(axis=1, keepdims=True)
    observed, expected = (
        (v[start:] * is_counted).sum(axis=0) for v in (state.observed, state.expected)
    )
    if len(columns) != 2 or not expected[columns].all():
        return
    levels = compute_log_ratio(observed, expected)[columns]
    scales = state.scales.get_scale(len(is_counted))[columns] / np.sqrt(expected[columns])
    gap = abs(levels[0] - levels[1])
    if gap >= max(MIN_LOG_RATIO, MIN_Z_SCORE * np.hypot(*scales)):
        test_level = compute_log_ratio(observed @ state.is_test, expected @ state.is_test)
        culprit = columns[[np.abs(levels - test_level).argmax()]]
        excess = float(gap / 2 * (expected @ state.is_test))
        rows = state.timeline.window_rows
        state.findings.append(
            create_finding("controls_disagree", state.timeline, rows, culprit, excess=excess)
        )


def screen_transfers(state: ScreeningState) -> None:
    """Find test locations that gain what another location loses, on the same days."""
    start, test_columns = state.timeline.start_row, np.flatnonzero(state.is_test)
    observed, is_open = state.observed[start:], state.is_open[start:]
    expected = state.expected[start:]
    was_open = state.is_open[start - state.timeline.rows_per_week : start].any(axis=0)
    is_lost = ~state.is_typical[start:] & state.is_present[start:, None] & was_open
    losses = ((expected - state.timeline.values[start:]) * is_lost).sum(axis=0)
    losses *= is_lost.sum(axis=0) >= min(
        state.timeline.to_row_count(MIN_TRANSFER_DAYS), len(is_lost)
    )
    losses *= losses >= MIN_TRANSFERRED_SHARE * (expected * is_lost).sum(axis=0)
    treated = _predict_from_peers(state, state.timeline.window_rows)
    for donor in np.argsort(-losses, kind="stable")[: min((losses > 0).sum(), MAX_DONORS)]:
        is_counted = is_open[:, test_columns] & is_lost[:, [donor]]
        observed_sums = (observed[:, test_columns] * is_counted).sum(axis=0)
        expected_sums = (treated * is_counted).sum(axis=0)
        # Outside the donor's days, a receiver is like its peers: its gain is no lasting effect.
        is_other = is_open[:, test_columns] & ~is_lost[:, [donor]]
        other_sums = (treated * is_other).sum(axis=0)
        other_levels = divide_or_zero(
            (observed[:, test_columns] * is_other).sum(axis=0), other_sums
        )
        has_level = is_other.sum(axis=0) >= state.timeline.to_row_count(MIN_OUTSIDE_DAYS)
        expected_sums *= np.where(has_level, other_levels, 1)
        scale = state.scales.get_scale(int(is_lost[:, donor].sum()))[test_columns]
        gains = observed_sums - expected_sums
        mismatch = np.abs(compute_log_ratio(gains.clip(0), losses[donor]))
        mismatch[compute_deviance_residuals(observed_sums, expected_sums) / scale < MIN_Z_SCORE] = (
            np.inf
        )
        # The more locations gain, as under an uneven effect, the likelier a match by chance.
        if mismatch.min() * np.isfinite(mismatch).sum().clip(1) > TRANSFER_TOLERANCE:
            continue
        receiver, rows = test_columns[mismatch.argmin()], start + np.flatnonzero(is_lost[:, donor])
        if not is_open[is_lost[:, donor], donor].any():
            state.is_open[rows, receiver] = state.is_typical[rows, receiver] = False
            finding = create_finding("volume_moved", state.timeline, rows, np.array([receiver]))
        else:  # a campaign can draw customers from an open control, so this cannot be corrected
            columns, gain = np.array([receiver, donor]), float(gains[mismatch.argmin()])
            finding = create_finding("volume_transfer", state.timeline, rows, columns, excess=gain)
        state.findings.append(finding)


def screen_silent_locations(state: ScreeningState) -> None:
    """Find locations whose orders stop on the first day. In the test arm, that may be the effect.

    It is not, and they are left out as closed, if a like share of the control stops with them.
    """
    start = state.timeline.start_row
    observed, expected = state.observed[start:], (state.expected * state.is_open)[start:]
    has_orders, volumes = (state.values * state.is_open)[start:].any(axis=0), expected.sum(axis=0)
    if (trading_volume := volumes @ (state.is_test & has_orders)) > 0:
        volumes[state.is_test] *= (observed @ state.is_test).sum() / trading_volume
    is_silent = ~has_orders & (volumes / state.scales.get_scale(1) ** 2 >= MIN_SURPRISAL)
    test_share, control_share = (
        volumes @ (is_silent & is_member) / max(volumes @ is_member, 1e-12)
        for is_member in (state.is_test, state.is_control)
    )
    is_closed = is_silent & (state.is_control | (state.is_test & (control_share > test_share / 4)))
    rows = state.timeline.window_rows
    if is_closed.any():
        state.is_open[start:, is_closed] = state.is_typical[start:, is_closed] = False
        columns = np.flatnonzero(is_closed)
        state.findings.append(create_finding("location_absent", state.timeline, rows, columns))
    if len(columns := np.flatnonzero(is_silent & state.is_test & ~is_closed)):
        excess = -float(volumes[columns].sum())
        state.findings.append(
            create_finding("test_location_silent", state.timeline, rows, columns, excess=excess)
        )


def find_test_excursions(state: ScreeningState, phase: range) -> Mask:
    """Report dips and spikes of single test locations in the rows `phase`. Return their cells."""
    is_found = np.zeros(state.values.shape, dtype=bool)
    test_columns, rows = np.flatnonzero(state.is_test), np.s_[phase.start : phase.stop]
    if len(test_columns) < 2:
        return is_found
    is_open = state.is_open[rows, test_columns]
    excursions = find_excursions(
        state.observed[rows, test_columns],
        _predict_from_peers(state, phase) * is_open,
        state.scales.select(state.is_test),
        control_expected=state.expected[rows, test_columns] * is_open,
    )
    for excursion in excursions:
        found_rows = phase[excursion.rows.start : excursion.rows.stop]
        columns = test_columns[excursion.columns]
        cells = np.s_[found_rows.start : found_rows.stop]
        if len(controls := _find_affected_controls(state, phase, excursion)):
            if (
                abs(excursion.log_ratio) < MIN_FAULT_LOG_RATIO
            ):  # demand, which these controls predict
                is_usable = state.is_typical[rows, controls].any(axis=0)
                state.is_typical[cells, controls] = state.is_open[cells, controls] & is_usable
                is_found[cells, columns] = True
                continue
            columns = np.append(columns, controls)
            state.is_open[cells, columns] = state.is_typical[cells, columns] = False
            finding = create_finding("shared_incident", state.timeline, found_rows, columns)
            state.findings.append(finding)
            continue
        is_found[cells, columns] = True
        code = "test_location_spike" if excursion.excess > 0 else "test_location_dip"
        size = {"excess": excursion.excess, "log_ratio": excursion.log_ratio}
        state.findings.append(create_finding(code, state.timeline, found_rows, columns, **size))
    return is_found


def _find_affected_controls(state: ScreeningState, phase: range, excursion: Excursion) -> Ints:
    """The controls that moved on the same days, if they are as many as to rule out the campaign."""
    rows, span = np.s_[phase.start : phase.stop], np.s_[excursion.rows.start : excursion.rows.stop]
    observed, expected = state.observed[rows], (state.expected * state.is_open)[rows]
    observed_sums, expected_sums = observed[span].sum(axis=0), expected[span].sum(axis=0)
    expected_sums *= divide_or_zero(
        observed.sum(axis=0) - observed_sums, expected.sum(axis=0) - expected_sums
    )
    z_scores = compute_deviance_residuals(observed_sums, expected_sums)
    z_scores *= np.sign(excursion.excess) / state.scales.get_scale(len(excursion.rows))
    is_affected = state.is_control & (z_scores >= MIN_SUPPORTING_Z_SCORE) & (expected_sums > 0)
    control_share = (
        (observed_sums - expected_sums) @ is_affected / max(expected_sums @ state.is_control, 1e-12)
    )
    test_share = excursion.excess / max(expected_sums @ state.is_test, 1e-12)
    is_shared = is_affected.sum() >= MIN_CONTROLS_TO_COMPARE and control_share / test_share >= 1 / 3
    return np.flatnonzero(is_affected & is_shared)


def _predict_from_peers(state: ScreeningState, phase: range) -> Floats:
    """(days, test locations): each one's baseline times the other test locations' daily demand."""
    rows = np.s_[phase.start : phase.stop]
    observed, baseline = state.observed[rows, state.is_test], state.baseline[rows, state.is_test]
    open_baseline = baseline * state.is_open[rows, state.is_test]
    weights = fit_demand_weights(observed, open_baseline, state.scales.get_scale(1)[state.is_test])
    peer_observed, peer_baseline = (
        (values.sum(axis=1, keepdims=True) - values).clip(0)
        for values in (observed * weights, baseline * weights)
    )
    has_peers = peer_baseline > 1e-6 * (baseline * weights).sum(axis=1, keepdims=True)
    demand = np.where(
        has_peers, divide_or_zero(peer_observed, peer_baseline), state.demand[rows, None]
    )
    return np.asarray(baseline * demand)
