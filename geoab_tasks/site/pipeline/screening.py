"""Applies the traffic screen to extracted visits, and reports what it excluded."""

import datetime as dt
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.formatting import format_count, format_timestamp
from geoab_tasks.runs.run import Run
from geoab_tasks.site.pipeline.batches import expand_json
from geoab_tasks.site.storage.checkpoints import UNIX_EPOCH
from geoab_tasks.site.traffic.exclusions import Exclusion, summarize_exclusions
from geoab_tasks.site.traffic.groups import VisitGroups
from geoab_tasks.site.traffic.screening import HourlyScreen, iterate_hours

_BLOCK_SIZE = 50_000  # Parsed features take far more memory than their JSON.
_MAX_REPORTED_EPISODES = 3  # per reason
_CODES = {
    "burst": "suspect_traffic_excluded",
    "no_conversions": "conversions_keep_coming",
    "volume": "traffic_sampled",
}


def find_excluded_visits(screen: HourlyScreen, visits: pd.DataFrame) -> np.ndarray:
    """Return the mask of the excluded `visits`, whose features and page are JSON."""
    is_excluded = np.zeros(len(visits), dtype=bool)
    for rows in _iterate_blocks(visits["visited_at"]):
        block = visits.iloc[rows]
        groups = VisitGroups.from_frames(expand_json(block["features"]), expand_json(block["page"]))
        is_excluded[rows] = screen.find_excluded(block, groups)
    return is_excluded


def report_exclusions(
    run: Run, exclusions: Sequence[Exclusion], since: dt.datetime = UNIX_EPOCH
) -> None:
    """Add one diagnostic per reason, on its largest episodes that end after `since`."""
    episodes = [episode for episode in summarize_exclusions(exclusions) if episode.end > since]
    episodes.sort(key=lambda episode: -episode.visits)
    for reason, code in _CODES.items():
        if matches := [episode for episode in episodes if episode.reason == reason]:
            sentences = [_describe_episode(episode) for episode in matches[:_MAX_REPORTED_EPISODES]]
            if other_count := len(matches) - len(sentences):
                sentences.append(f"See geoab.site_exclusions for {other_count:,} more.")
            message = " ".join(sentences)
            run.add_diagnostic(
                Diagnostic(code, "info" if reason == "volume" else "warning", message)
            )


def _describe_episode(episode: Exclusion) -> str:
    subject = format_count(episode.conversions, "conversion")
    if episode.visits:
        subject = f"{format_count(episode.visits, 'visit')} with {subject}"
    if episode.start > UNIX_EPOCH:  # which stands for logged visits without a timestamp
        start, end = (time.astimezone(dt.UTC) for time in (episode.start, episode.end))
        subject += f", from {format_timestamp(start)} to {format_timestamp(end)}"
    sentences = f"Excluded from learning and from the lift: {subject}. {episode.describe()}"
    if episode.reason == "no_conversions":
        sentences += " Learning is paused for as long as that lasts."
    return sentences


def _iterate_blocks(times: pd.Series) -> Iterator[slice]:
    """Yield consecutive ranges of whole hours, of about _BLOCK_SIZE rows."""
    start = 0
    for _, rows in iterate_hours(times):
        if rows.stop - start >= _BLOCK_SIZE or rows.stop == len(times):
            yield slice(start, rows.stop)
            start = rows.stop
