"""The record of a launched experiment: its frozen plan, its amendments and its dates."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from geoab_tasks.choices import EstimatorName, TestType
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion, Split, Treated
from geoab_tasks.geo.data.timeline import HISTORY_WEEKS

DAY = dt.timedelta(days=1)
MAX_HISTORY_DAYS = 7 * HISTORY_WEEKS


@dataclass(frozen=True)
class Amendment:
    """A change to the analysis plan after launch."""

    reason: str
    author: str
    exclusions: tuple[Exclusion, ...] = ()
    extend_days: int = 0
    accepted_codes: tuple[str, ...] = ()
    seen_through: dt.date | None = None  # the last day of any earlier readout; None before a look
    amended_at: dt.datetime | None = None

    def accepts(self, diagnostic: Diagnostic) -> bool:
        """After a look, it accepts only what that look could show, not a later incident."""
        is_later = self.seen_through and diagnostic.start and diagnostic.start > self.seen_through
        return diagnostic.code in self.accepted_codes and not is_later


@dataclass(frozen=True)
class Experiment:
    name: str
    split: Split  # with the test's length, metric, alpha and rechecked MDE
    start: dt.date  # of the first wave
    cooldown_days: int = 0
    channel: str | None = None
    test_type: TestType = "hold-back"
    method: EstimatorName = "weighted"
    history_days: int = MAX_HISTORY_DAYS
    design_id: str | None = None
    forced_despite: str | None = None
    segments_as_of: dt.date | None = None
    stopped_on: dt.date | None = None
    is_cancelled: bool = False
    amendments: tuple[Amendment, ...] = ()
    # In a roll-out, each test location's own first day. Empty if all have one start.
    starts: dict[str, dt.date] = field(default_factory=dict)
    # The first days of the test groups' members that are in neither arm, but get the ads too.
    exposed_starts: dict[str, dt.date] = field(default_factory=dict)
    period_days: int = 1  # 7 for weekly rows
    metric_definition: str | None = None  # of a named metric, as it was at launch

    def get_start(self, location_id: str) -> dt.date:
        return self.starts.get(location_id, self.start)

    @property
    def waves(self) -> dict[dt.date, tuple[str, ...]]:
        """The test locations by their planned first day, in ascending order."""
        location_ids = sorted(self.split.test_locations, key=self.get_start)
        return {start: tuple(wave) for start, wave in groupby(location_ids, self.get_start)}

    def list_exposed(self, start: dt.date) -> list[str]:
        """Return the ids in neither arm that the wave of `start` treats."""
        return sorted(key for key, day in self.exposed_starts.items() if day == start)

    @property
    def history_start(self) -> dt.date:
        return self.start - self.history_days * DAY

    @property
    def planned_end(self) -> dt.date:
        return self.start + (self.split.duration_days - 1) * DAY

    @property
    def scheduled_end(self) -> dt.date:
        """The planned end, with every extension."""
        return self.planned_end + sum(amendment.extend_days for amendment in self.amendments) * DAY

    @property
    def exclusions(self) -> tuple[Exclusion, ...]:
        return tuple(
            exclusion for amendment in self.amendments for exclusion in amendment.exclusions
        )

    @property
    def effective_starts(self) -> dict[str, dt.date]:
        """`starts`, in which a wave that a stop forestalled does not begin in the cooldown."""
        return {
            location_id: start if start <= self.end else self.final_day + DAY
            for location_id, start in self.starts.items()
        }

    def mask_started(self, dates: pd.DatetimeIndex, location_ids: Sequence[str]) -> pd.DataFrame:
        """Dates by location ids: true from each one's own start, or the test's for a control."""
        starts = self.effective_starts
        first_days = pd.DatetimeIndex([starts.get(key, self.start) for key in location_ids])
        is_started = dates.to_numpy()[:, None] >= first_days.to_numpy()
        return pd.DataFrame(is_started, dates, list(location_ids))

    def mask_counted(self, dates: pd.DatetimeIndex, location_ids: Sequence[str]) -> pd.DataFrame:
        """Like `mask_started`, but false in each day or week that has an excluded day."""
        is_counted = self.mask_started(dates, location_ids).to_numpy(copy=True)
        ids = np.array(location_ids, dtype=str)
        excluded_days = [Exclusion(ALL_LOCATIONS, day, day) for day in self.split.exclude_dates]
        rows = (dates - pd.Timestamp(self.start)).days.to_numpy() // self.period_days
        for exclusion in *self.exclusions, *excluded_days:
            first_row, last_row = (
                (day - self.start).days // self.period_days
                for day in (exclusion.start, exclusion.end)
            )
            columns = (ids == exclusion.location_id) | (exclusion.location_id == ALL_LOCATIONS)
            is_counted[np.ix_((rows >= first_row) & (rows <= last_row), columns)] = False
        return pd.DataFrame(is_counted, dates, list(location_ids))

    def remove_amendments(self) -> Self:
        """The experiment as planned at launch."""
        is_stopped = self.stopped_on and self.stopped_on < self.planned_end
        return replace(self, amendments=(), stopped_on=self.stopped_on if is_stopped else None)

    @property
    def end(self) -> dt.date:
        """The last day of the treatment."""
        return self.stopped_on or self.scheduled_end

    @property
    def final_day(self) -> dt.date:
        """The last day of the cooldown."""
        return self.end + self.cooldown_days * DAY

    def overlaps(self, first: dt.date, last: dt.date) -> bool:
        """Whether it reserves its locations on any day from `first` to `last`, inclusive."""
        return not self.is_cancelled and self.start <= last and first <= self.final_day

    def list_conflicting_locations(self, other: "Experiment") -> list[str]:
        """Return the ids that both need on the same day.

        Until its own start a test location must only stay untreated, so it may be a control.
        """
        if other.is_cancelled or not self.overlaps(other.start, other.final_day):
            return []
        shared_ids = set(self.split.locations) & set(other.split.locations)
        for rollout, earlier in (self, other), (other, self):
            shared_ids -= {
                location_id
                for location_id in earlier.split.control_locations
                if rollout.get_start(location_id) > min(earlier.final_day, rollout.end)
            }
        for buyer, affected in (self, other), (other, self):
            shared_ids |= buyer.exposed_starts.keys() & set(affected.split.locations)
        return sorted(shared_ids)

    def get_state(self, today: dt.date) -> str:
        if self.is_cancelled:
            return "cancelled"
        if today <= self.end:
            return "planned" if today < self.start else "running"
        if today <= self.final_day:
            return "cooldown"
        return "stopped" if self.stopped_on else "ended"


def list_treated_periods(day: dt.date, experiments: Iterable[Experiment]) -> tuple[Treated, ...]:
    """Return the locations and dates of each wave that began before `day`."""
    return tuple(
        Treated((*location_ids, *experiment.list_exposed(start)), start, experiment.final_day)
        for experiment in experiments
        for start, location_ids in experiment.waves.items()
        if start < day and start <= experiment.end and not experiment.is_cancelled
    )
