"""Records the `as_of` dates that the data supports, for a run whose own date it does not.

They are a diagnostic and not an artifact: they depend on rows after the cutoff, which must not
enter `input_hash`.
"""

import datetime as dt

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.runs.run import Run
from geoab_tasks.window import WorkingDates

WRONG_AS_OF = "wrong_as_of"  # the diagnostic's code


def record_working_dates(run: Run, dates: WorkingDates) -> None:
    message = f"This is the as_of to use: the data does not support as_of={run.window.date}."
    run.add_diagnostic(
        Diagnostic(WRONG_AS_OF, "blocking", message, start=dates.earliest, end=dates.latest)
    )


def read_working_dates(run: Run) -> WorkingDates | None:
    for diagnostic in run.read_extraction().diagnostics:
        if diagnostic["code"] == WRONG_AS_OF:
            start, end = diagnostic["start_date"], diagnostic["end_date"]
            return WorkingDates(dt.date.fromisoformat(end), start and dt.date.fromisoformat(start))
    return None
