"""Screens a batch of visits that has no timestamps, as one period."""

import logging

import numpy as np
import pandas as pd

from geoab_tasks.site.traffic.exclusions import describe_anomaly
from geoab_tasks.site.traffic.groups import VisitGroups
from geoab_tasks.site.traffic.monitor import TrafficMonitor

log = logging.getLogger(__name__)

PERSISTENCE_BATCHES = 2


def screen_batch(
    monitor: TrafficMonitor | None,
    visitors: pd.DataFrame,
    pages: pd.DataFrame,
    converted: np.ndarray,
) -> tuple[TrafficMonitor, np.ndarray]:
    """Return the next state and the mask of the visits to keep. Log a warning about the others."""
    groups, is_kept = VisitGroups.from_frames(visitors, pages), np.ones(len(visitors), dtype=bool)
    monitor = monitor or TrafficMonitor(PERSISTENCE_BATCHES)
    monitor, anomalies = monitor.screen_period(groups, converted.astype(bool), is_due=is_kept)
    for anomaly in anomalies:
        is_kept &= ~anomaly.mask
        features = groups.describe_key(anomaly.group_key)
        description = describe_anomaly(anomaly.reason, features, anomaly.usual_rate)
        log.warning("Excluded %d of %d visits. %s", anomaly.mask.sum(), len(visitors), description)
    return monitor, is_kept
