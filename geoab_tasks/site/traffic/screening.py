"""Screens timestamped visits hour by hour, so that the result hardly depends on the schedule."""

import datetime as dt
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from geoab_tasks.site.traffic.exclusions import Exclusion
from geoab_tasks.site.traffic.groups import VisitGroups
from geoab_tasks.site.traffic.monitor import Anomaly, TrafficMonitor

HOUR = dt.timedelta(hours=1)
PERSISTENCE_HOURS = 24
MIN_LATE_BURST = 20  # late conversions of one hour's visits, from which that hour is tested again


class HourlyScreen:
    """Decides on the visits in [start, end), and applies the `earlier` decisions before `start`.

    `monitor` has seen the hours before `monitored_until`. It advances only over the hours that
    are complete at `end`, so the next run must pass the last hour's visits again.
    """

    def __init__(
        self,
        monitor: TrafficMonitor | None,
        earlier: Sequence[Exclusion],
        *,
        monitored_until: dt.datetime,
        start: dt.datetime,
        end: dt.datetime,
    ) -> None:
        self.monitor = monitor or TrafficMonitor(PERSISTENCE_HOURS)
        self.exclusions: list[Exclusion] = []
        self._earlier, self._monitored_until = earlier, monitored_until
        self._start, self._end = start, end
        self._latest_monitor = self.monitor  # has also seen the incomplete hours

    def find_excluded(self, visits: pd.DataFrame, groups: VisitGroups) -> np.ndarray:
        """Return the mask of the excluded `visits`. Call it with whole hours, oldest first.

        `visits` is sorted by visited_at, and also has bucket, converted and is_late. An hour
        before `monitored_until` must be complete only if it has MIN_LATE_BURST late conversions.
        """
        masks = [
            self._screen_hour(hour, visits.iloc[rows], groups.select_rows(rows))
            for hour, rows in iterate_hours(visits["visited_at"])
        ]
        return np.concatenate(masks)

    def _screen_hour(
        self, hour: dt.datetime, visits: pd.DataFrame, groups: VisitGroups
    ) -> np.ndarray:
        converted, is_late = visits["converted"].to_numpy(bool), visits["is_late"].to_numpy(bool)
        times = visits["visited_at"].array
        is_new, is_due = times >= self._start, times < self._end
        is_excluded = np.zeros(len(visits), dtype=bool)

        def record(
            anomaly: Anomaly, rows: np.ndarray, start: dt.datetime, end: dt.datetime
        ) -> None:
            if (mask := anomaly.mask & rows).any():
                exclusion = Exclusion(
                    max(start, hour),
                    min(end, hour + HOUR),
                    anomaly.reason,
                    anomaly.group_key,
                    anomaly.first_bucket,
                    groups.describe_key(anomaly.group_key),
                    int((mask & is_new).sum()),
                    int((mask & converted).sum()),
                    anomaly.usual_rate,
                )
                self.exclusions.append(exclusion)

        for exclusion in () if is_new.all() else self._earlier:
            if exclusion.start < hour + HOUR and hour < exclusion.end:
                is_excluded |= exclusion.match_visits(visits, groups)
        if (is_late & ~is_excluded).sum() >= MIN_LATE_BURST:
            for anomaly in self.monitor.find_bursts(groups, converted):
                record(anomaly, is_late & ~is_excluded, hour, self._start)
                is_excluded |= anomaly.mask & is_late
        if hour >= self._monitored_until:
            self._latest_monitor, anomalies = self._latest_monitor.screen_period(
                groups, converted, is_due, visits["bucket"].to_numpy()
            )
            if hour + HOUR <= self._end:
                self.monitor = self._latest_monitor
            for anomaly in anomalies:
                record(anomaly, is_new & is_due, self._start, self._end)
                is_excluded |= anomaly.mask & is_new
        return is_excluded


def floor_hour(time: dt.datetime) -> dt.datetime:
    return time.astimezone(dt.UTC).replace(minute=0, second=0, microsecond=0)


def iterate_hours(times: pd.Series) -> Iterator[tuple[dt.datetime, slice]]:
    """Yield each UTC hour of the sorted `times`, with its rows."""
    hours = times.dt.floor("h")
    starts = np.flatnonzero(~hours.duplicated()).tolist()
    for hour, start, end in zip(
        hours.iloc[starts], starts, [*starts[1:], len(times)], strict=False
    ):
        yield hour.to_pydatetime(), slice(start, end)
