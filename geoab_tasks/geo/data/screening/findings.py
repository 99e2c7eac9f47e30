"""What screening can find, and the diagnostic that reports each kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geoab_tasks.diagnostics import Diagnostic, Severity
from geoab_tasks.geo.data.arrays import Ints, Mask
from geoab_tasks.geo.data.soft_launch import SOFT_LAUNCH_MESSAGE
from geoab_tasks.geo.data.timeline import Timeline

_UNCOMPARED = "The lift is measured on the other {period}s."
_LEFT_OUT = "They are left out; if data is missing, load it and the next run counts it."

# A blocking kind leaves the data as it is, so accepting it changes no figure.
KINDS: dict[str, tuple[Severity, str]] = {
    "missing_days": (
        "info",
        "{count} {period}s of the test are missing or excluded, and are left out.",
    ),
    "closed_weekday": ("info", "Most locations never trade on {weekdays}, which do not count."),
    "market_closed": ("info", "Most of the control has no {counted} {during}. " + _UNCOMPARED),
    "test_arm_closed": (
        "warning",
        "Most of the test arm has no {counted} {during}. " + _LEFT_OUT,
    ),
    "location_closed": (
        "info",
        "{count} location-{period}s in the {arm} have no {counted}, beyond chance. " + _LEFT_OUT,
    ),
    "location_absent": ("warning", "These locations have no {counted} in the test. " + _LEFT_OUT),
    "irregular_days": (
        "info",
        "For {count} of these {period}s the controls do not follow their usual pattern, "
        f"as on a holiday. {_UNCOMPARED}",
    ),
    "soft_launch": ("info", SOFT_LAUNCH_MESSAGE),
    "no_history": ("warning", "These test locations have too little history, and are left out."),
    "negative_baseline": (
        "warning",
        "These test locations' {metric} was negative before the test, so they have no relative "
        "lift. They are left out, with their spend.",
    ),
    "history_screened": (
        "info",
        "{count} location-{period}s of closures and incidents in the four weeks before the start "
        "are left out of the history.",
    ),
    "level_shift": (
        "info",
        "These locations moved to a new level just before the start, which is their baseline.",
    ),
    "control_outlier": (
        "info",
        "{count} location-{period}s of controls are far from the other controls, and are left out.",
    ),
    "broken_control": (
        "warning",
        "These controls moved away from the others for the whole test, and are left out.",
    ),
    "control_incident": (
        "warning",
        "The arms' ratio jumped while the control was {change} off its own level, as on a holiday "
        f"or after a partial load. {_UNCOMPARED}",
    ),
    "volume_moved": (
        "warning",
        "This test location gained what a closed location lost, at the same time. "
        "Its {period}s are left out too.",
    ),
    "shared_incident": (
        "info",
        "Locations in both arms left their level together, which is not a treatment effect. "
        "These location-{period}s are left out.",
    ),
    "revenue_capped": (
        "info",
        "Very large orders or refunds are capped on {count} location-{period}s.",
    ),
    "test_location_dip": (
        "blocking",
        "The {metric} total was {change} against these locations' own level in the test, "
        "unlike the other test locations', as in a stock-out or a partial load.",
    ),
    "test_location_spike": (
        "blocking",
        "The {metric} total was {change} against these locations' own level in the test, "
        "unlike the other test locations', as with a local event or rows counted twice.",
    ),
    "test_location_silent": (
        "blocking",
        "These test locations have had no {counted} since the first {period} of the test. "
        "That may be a closure, missing data or the effect.",
    ),
    "test_arm_dip": (
        "blocking",
        "The whole test arm was {change} against its own level in the test while the control was "
        "not, as in a partial load.",
    ),
    "test_arm_doubled": (
        "blocking",
        "The whole test arm was {change} against its own level in the test, "
        "as if rows were loaded more than once.",
    ),
    "arms_diverged": (
        "blocking",
        "The test arm was {change} against the control while the control itself was far off its "
        "level, so the effect cannot be distinguished from a fault in the control.",
    ),
    "volume_transfer": (
        "blocking",
        "A test location gained what a control lost, at the same time, as if orders were remapped.",
    ),
    "controls_disagree": (
        "blocking",
        "The two controls moved far apart, and either may be at fault. "
        "This one is the further from the test arm.",
    ),
    "early_shift": (
        "blocking",
        "The test arm moved by {change} against the control {during} before the start and "
        "stayed there, as if the campaign began early.",
    ),
    "control_break": (
        "blocking",
        "The whole control changed by {change} from the four weeks before, far more than in its "
        "history, and the test arm did not follow. The gap may be a fault in the control's data.",
    ),
}

CORRECTION_CODES = {code for code, kind in KINDS.items() if kind[0] != "blocking"} - {
    "missing_days",
    "soft_launch",
}


@dataclass(frozen=True)
class Finding:
    """`excess` is what a blocking kind adds to the test arm's gap, in units of the metric."""

    diagnostic: Diagnostic
    excess: float = 0.0


def create_finding(
    code: str,
    timeline: Timeline,
    rows: range | Ints | None = None,
    columns: Ints | None = None,
    *,
    excess: float | None = None,
    log_ratio: float = 0.0,
    **values: Any,
) -> Finding:
    """A finding of kind `code` on these sorted rows and columns; `values` fill its message.

    A blocking kind requires `excess`, by which `assess_prediction` decides whether it blocks.
    """
    severity, template = KINDS[code]
    if severity == "blocking" and excess is None:
        raise TypeError(f"A finding of the blocking kind {code!r} requires excess.")
    message = template.format(
        change=f"{np.expm1(log_ratio):+.0%}",
        period=timeline.period_name,
        during="on these days" if timeline.period_days == 1 else "in these weeks",
        metric=timeline.metric,
        counted=timeline.metric if timeline.order_counts is None else "orders",
        **values,
    )
    location_ids = () if columns is None else tuple(timeline.location_ids[i] for i in columns)
    dates = () if rows is None else (timeline.to_date(rows[0]), timeline.to_last_date(rows[-1]))
    return Finding(Diagnostic(code, severity, message, location_ids, *dates), excess or 0.0)


def summarize_cells(code: str, timeline: Timeline, is_found: Mask, **values: Any) -> list[Finding]:
    """One finding for all true cells of a (days, locations) mask, or none."""
    if not is_found.any():
        return []
    rows, columns = (np.flatnonzero(is_found.any(axis=axis)) for axis in (1, 0))
    return [create_finding(code, timeline, rows, columns, count=int(is_found.sum()), **values)]
