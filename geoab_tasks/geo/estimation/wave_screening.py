"""Screens a staggered roll-out, so that no wave's start is taken for an incident."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoab_tasks.geo.data.arrays import Mask
from geoab_tasks.geo.data.screening import Finding, Screening, screen_timeline
from geoab_tasks.geo.data.screening.findings import summarize_cells
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.waves import Rollout


def screen_rollout(
    timeline: Timeline,
    rollout: Rollout,
    is_control: Mask,
    *,
    exclusions: Sequence[Exclusion],
    revenue_cap: float | None,
    cooldown_row: int | None,
) -> Screening:
    """Correct the treated cells of all waves together, then screen each wave as its own test.

    The test arm's level changes as waves join it, so the blocking findings come from the waves'
    screenings. So does each wave's history, which lasts until its own start.
    """

    def screen(part: Timeline, is_test: Mask, is_part_control: Mask) -> Screening:
        padding = len(part.values) - len(timeline.values)
        return screen_timeline(
            part,
            is_test,
            is_part_control,
            exclusions=exclusions,
            revenue_cap=revenue_cap,
            cooldown_row=cooldown_row and max(cooldown_row + padding, part.start_row),
        )

    if not rollout.is_staggered:
        return screen(timeline, rollout.is_test, is_control)
    joint = screen(_close_pending_cells(timeline, rollout, 0), rollout.has_started, is_control)
    findings = [finding for finding in joint.findings if not finding.diagnostic.is_blocking]
    merged, is_closed = joint.timeline, np.zeros_like(timeline.is_open)
    for offset, is_member in rollout.waves.items():
        is_selected = is_member | is_control
        part = _close_pending_cells(timeline, rollout, offset)
        part = _move_start(_select_locations(part, is_selected), offset)
        wave = screen(part, is_member[is_selected], is_control[is_selected])
        findings += _select_wave_findings(wave, is_member[is_selected], offset)
        if offset:
            merged = _copy_history(merged, is_member, wave.timeline, is_member[is_selected])
            is_closed[timeline.start_row + offset :, is_member] = _mask_closures(wave.timeline)[
                :, is_member[is_selected]
            ]
    # Only its wave's screening sees that a location closed before its start, and so not by effect.
    is_closed &= merged.is_open
    findings += summarize_cells("location_closed", timeline, is_closed, arm="test arm")
    merged = replace(
        merged, is_open=merged.is_open & ~is_closed, is_typical=merged.is_typical & ~is_closed
    )
    return replace(joint, timeline=merged, findings=tuple(findings))


def _mask_closures(wave: Timeline) -> Mask:
    """(rows of the window, locations): the cells without sales that screening left out."""
    is_closed = ~wave.is_open & wave.is_present[:, None] & (wave.values == 0)
    return np.asarray(is_closed[wave.start_row :])


def _close_pending_cells(timeline: Timeline, rollout: Rollout, offset: int) -> Timeline:
    """Close each test location from the window's row `offset` until its own start."""
    is_open = timeline.is_open.copy()
    is_open[timeline.start_row + offset :] &= ~rollout.is_pending[offset:]
    return replace(timeline, is_open=is_open, is_typical=is_open)


def _select_locations(timeline: Timeline, is_selected: Mask) -> Timeline:
    location_ids = tuple(compress(timeline.location_ids, is_selected))
    selected = _map_matrices(timeline, lambda _, matrix: matrix[:, is_selected])
    return replace(selected, location_ids=location_ids)


def _move_start(timeline: Timeline, offset: int) -> Timeline:
    """Start `offset` rows later. Absent rows are prepended, so that the history is whole weeks."""
    padding = -offset % timeline.rows_per_week
    return replace(
        _map_matrices(timeline, lambda _, matrix: np.pad(matrix, ((padding, 0), (0, 0)))),
        first_day=timeline.to_date(-padding),
        start_row=timeline.start_row + offset + padding,
        is_present=np.pad(timeline.is_present, (padding, 0)),
    )


def _copy_history(
    target: Timeline, is_target_member: Mask, wave: Timeline, is_wave_member: Mask
) -> Timeline:
    """Return `target` with the members' cells before the wave's start taken from `wave`."""
    padding = len(wave.values) - len(target.values)

    def copy_cells(name: str, matrix: NDArray[Any]) -> NDArray[Any]:
        history = getattr(wave, name)[padding : wave.start_row, is_wave_member]
        matrix = matrix.copy()
        matrix[: len(history), is_target_member] = history
        return matrix

    merged = _map_matrices(target, copy_cells)
    is_open = merged.is_open & target.is_present[:, None]
    # A day that only the wave's screening drops must still count in the placebo tests.
    is_open[: target.start_row] = target.is_open[: target.start_row]
    return replace(merged, is_open=is_open, is_typical=merged.is_typical & is_open)


def _map_matrices(timeline: Timeline, function: Callable[[str, NDArray[Any]], Any]) -> Timeline:
    """Replace each (rows, locations) field by `function` of its name and value."""
    values = {field.name: getattr(timeline, field.name) for field in fields(timeline)}
    return replace(
        timeline,
        **{name: function(name, value) for name, value in values.items() if np.ndim(value) == 2},
    )


def _select_wave_findings(wave: Screening, is_member: Mask, offset: int) -> list[Finding]:
    """The blocking findings, and the level shifts that `_copy_history` carries over."""
    timeline = wave.timeline
    member_ids = set(compress(timeline.location_ids, is_member))
    suffix = f"This concerns the wave of {timeline.to_date(timeline.start_row)}."
    findings = []
    for finding in wave.findings:
        diagnostic = replace(finding.diagnostic, message=f"{finding.diagnostic.message} {suffix}")
        shifted_ids = tuple(sorted(member_ids.intersection(diagnostic.location_ids)))
        if diagnostic.is_blocking:
            findings.append(replace(finding, diagnostic=diagnostic))
        elif offset and diagnostic.code == "level_shift" and shifted_ids:
            findings.append(Finding(replace(diagnostic, location_ids=shifted_ids)))
    return findings
