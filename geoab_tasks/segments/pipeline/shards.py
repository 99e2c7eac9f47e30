"""Reads the artifacts that are staged per shard of customers."""

from collections.abc import Iterator

import pandas as pd

from geoab_tasks.runs.artifacts import FrameArtifact
from geoab_tasks.runs.run import Run
from geoab_tasks.segments.pipeline.artifacts import (
    EXTRACT_METADATA,
)


def iterate_shards(
    run: Run, artifact: FrameArtifact, columns: list[str] | None = None
) -> Iterator[pd.DataFrame]:
    """Yield all shards of `artifact` in order, in parts of bounded row count."""
    for shard in range(run.read_json(EXTRACT_METADATA).shard_count):
        yield from run.iterate_parts(artifact.with_key(shard), columns)
