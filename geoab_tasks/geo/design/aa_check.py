"""The A/A check: a placebo test on the last days of the history, with nothing fitted on them."""

import datetime as dt
from dataclasses import replace

from geoab_tasks.choices import EstimatorName
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.panel import Panel
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion, Split
from geoab_tasks.geo.estimation.lift import Lift, estimate_lift

_INCIDENT_CODES = ("test_location_dip", "test_location_spike", "test_arm_dip", "test_arm_doubled")


def run_aa_check(
    panel: Panel, split: Split, method: EstimatorName
) -> tuple[Lift | None, list[Diagnostic]]:
    """Return the lift of the last days, or None if the history before them is too short.

    No campaign ran, so an incident that would block a verdict is excluded, and is returned.
    """
    day_count = min(split.duration_days, len(panel.dates) // 3 * panel.period_days)
    start, end = (panel.next_day - dt.timedelta(days=days) for days in (day_count, 1))
    split = replace(split, treated=(), alternative="two-sided")  # `panel` is without their lifts
    try:
        lift = estimate_lift(panel, split, start=start, end=end, method=method)
        incidents = [
            diagnostic
            for diagnostic in lift.diagnostics
            if diagnostic.is_blocking and diagnostic.code in _INCIDENT_CODES
        ]
        exclusions = [
            Exclusion(location_id, incident.start or start, incident.end or end)
            for incident in incidents
            for location_id in incident.location_ids or [ALL_LOCATIONS]
        ]
        if exclusions:
            lift = estimate_lift(
                panel, split, start=start, end=end, method=method, exclusions=exclusions
            )
    except DataError:  # too little history before that day
        return None, []
    suffix = "The A/A check leaves this out."
    return lift, [
        replace(incident, severity="warning", message=f"{incident.message} {suffix}")
        for incident in incidents
    ]
