"""Resolves and validates a test's dates: the starts of its waves, and whole weeks."""

import datetime as dt
from collections.abc import Mapping, Sequence

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.periods import require_period_start, require_whole_periods
from geoab_tasks.geo.design.experiment import Experiment


def resolve_starts(
    test_ids: Sequence[str], file_starts: Mapping[str, dt.date], start: dt.date | None
) -> tuple[dt.date, dict[str, dt.date]]:
    """Return `Experiment.start` and `.starts`. `start` is --start, the default of a location."""
    starts = dict.fromkeys(test_ids, start) if start else {}
    starts |= file_starts
    if not starts:
        raise DataError("Give --start, or a start column with each test location's first day.")
    if missing_ids := set(test_ids) - set(starts):
        raise DataError(
            f"These test locations have no start: {format_list(missing_ids)}. Give each one a "
            "date, or add --start for them."
        )
    earliest = min(starts.values())
    if start and start != earliest:
        raise DataError(
            f"--start {start} must be the first wave's first day, but the file's earliest start is "
            f"{earliest}. Correct one of them."
        )
    if not 1900 <= earliest.year < 2200:
        raise DataError(f"--start is {earliest}, but must be in a year from 1900 to 2199.")
    return earliest, starts if max(starts.values()) > earliest else {}


def validate_schedule(experiment: Experiment, row_dates: pd.Series) -> None:
    """Raise DataError if a wave starts after the end, or a date divides one of the weekly rows."""
    period_days, waves = experiment.period_days, experiment.waves
    row_date = row_dates.max().date() if row_dates.notna().any() else experiment.start
    for start, location_ids in waves.items():
        name = f"the start of {format_list(location_ids, 2)}" if experiment.starts else "--start"
        require_period_start(start, name, row_date, period_days)
    require_whole_periods(experiment.split.duration_days, "--days", period_days)
    require_whole_periods(experiment.cooldown_days, "--cooldown", period_days)
    if (last_start := max(waves)) > experiment.planned_end:
        min_days = (last_start - experiment.start).days + period_days
        raise DataError(
            f"The last wave starts on {last_start}, after the test's end on "
            f"{experiment.planned_end}. All waves end together, and --days counts from the first "
            f"start: give --days {min_days} or more."
        )
