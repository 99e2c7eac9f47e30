"""The values that the site DAG's tasks exchange."""

from dataclasses import dataclass
from typing import Any

from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact
from geoab_tasks.site.storage.checkpoints import Checkpoint
from geoab_tasks.site.storage.snapshot import VisitSnapshot
from geoab_tasks.site.storage.traffic_state import TOTAL_COLUMNS, TrafficState


@dataclass(frozen=True)
class LogQualityCounts:
    rows: int
    incomplete_rows: int  # without a variant or an outcome


# Written by `extract`. Their names and content enter the run's `input_hash`.

SNAPSHOT = JsonArtifact("snapshot", VisitSnapshot)
CHECKPOINT = JsonArtifact("checkpoint", Checkpoint)  # the state that this run starts from
DAYS = FrameArtifact("days", ("date", "holdout_share", *TOTAL_COLUMNS))
TRAFFIC = JsonArtifact("traffic", TrafficState)  # the state that this run publishes
# One row per visit, oldest first, without user ids. Live visits also have `probability`.
# An excluded visit is absent or, in past logs, has neither has_arrived nor is_due.
VISITS = FrameArtifact(
    "visits",
    (
        "features",  # a JSON object
        "page",  # a JSON object
        "is_holdout",  # saw the original page; excluded from the conversion model
        "has_arrived",  # new since the checkpoint, so not yet in the map
        "is_due",  # its waiting period has ended, so this run counts it
        "is_late",  # counted by an earlier run as not converted, and converted since
        "converted",
        "amount",  # NaN unless the conversion had one
    ),
)
# Only for past logs.
LOG_QUALITY = JsonArtifact("log_dirt", LogQualityCounts)
DUPLICATE_VISIT_IDS = FrameArtifact("duplicates", ("example", "total"))

# `Optimizer.to_dict()` after each task. No task overwrites its input, so retries are idempotent.

MAPPED_OPTIMIZER = JsonArtifact("mapped", dict[str, Any])
CLUSTERED_OPTIMIZER = JsonArtifact("clustered", dict[str, Any])
TRAINED_OPTIMIZER = JsonArtifact("learned", dict[str, Any])
