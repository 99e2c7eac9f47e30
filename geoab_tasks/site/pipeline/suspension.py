"""Reports the values that the snippet cannot apply, and stops serving the broken ones.

A broken value collects no evidence, so the policy would otherwise explore it without end.
"""

import datetime as dt
from collections.abc import Sequence

from sqlalchemy import Connection

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.runs.run import Run
from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.storage.failures import ValueFailures, read_failures

_MAX_REPORTED_VALUES = 5


def suspend_failing_values(
    run: Run, connection: Connection, layout: SiteLayout, until: dt.datetime
) -> dict[str, list[str]]:
    """Return the layout's choices without the suspended values. Warn of all frequent failures."""
    choices = layout.choices
    failures = [
        entry
        for entry in read_failures(connection, run.market.name, until)
        if entry.value in choices.get(entry.slot, ())
    ]
    if suspended := [entry for entry in failures if entry.is_suspended]:
        for entry in suspended:
            choices[entry.slot].remove(entry.value)
        message = f"{_describe_failures(suspended)} A broken value is suspended until you save."
        run.add_diagnostic(Diagnostic("value_suspended", "warning", message))
    if others := [entry for entry in failures if entry.is_frequent and not entry.is_suspended]:
        message = f"{_describe_failures(others)} These visits count only for the other slots."
        run.add_diagnostic(Diagnostic("value_not_applied", "warning", message))
    return choices


def _describe_failures(failures: Sequence[ValueFailures]) -> str:
    sentences = [
        f"“{entry.value}” in {entry.slot} failed for {entry.failure_count:,} of "
        f"{entry.visit_count:,} visitors: {entry.description}."
        for entry in failures[:_MAX_REPORTED_VALUES]
    ]
    if other_count := len(failures) - len(sentences):
        sentences.append(f"The editor shows {other_count:,} more.")
    return " ".join(sentences)
