"""Reads the staged visits in batches, as the frames that the optimizer takes."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import pandas as pd
from pydantic_core import from_json

from geoab_tasks.runs.run import Run
from geoab_tasks.site.pipeline.artifacts import VISITS
from geoab_tasks.site.visitors.feature_statistics import MAX_FEATURES

MAX_KEYS_PER_BATCH = 2 * MAX_FEATURES  # Clients choose the feature names, so they are unbounded.


class VisitBatch(NamedTuple):
    visitors: pd.DataFrame
    pages: pd.DataFrame
    converted: pd.Series
    amounts: pd.Series


def iterate_visit_batches(run: Run, condition: str, batch_size: int) -> Iterator[VisitBatch]:
    """Yield the visits that match `condition`, a `DataFrame.query` expression, oldest first."""
    for part in run.iterate_parts(VISITS):
        matches = part.query(condition)
        for start in range(0, len(matches), batch_size):
            rows = matches.iloc[start : start + batch_size]
            visitors, pages = expand_json(rows["features"]), expand_json(rows["page"])
            yield VisitBatch(visitors, pages, rows["converted"], rows["amount"])


def expand_json(objects: pd.Series) -> pd.DataFrame:
    """Parse JSON objects into a frame with a column for each of the most frequent keys."""
    codes, distinct = pd.factorize(objects)
    records = from_json(f"[{','.join(distinct.tolist())}]")
    key_counts = Counter(chain.from_iterable(records))
    if len(key_counts) > MAX_KEYS_PER_BATCH:
        key_counts = Counter(chain.from_iterable(records[code] for code in codes))
    columns = sorted(key for key, _ in key_counts.most_common(MAX_KEYS_PER_BATCH))
    return pd.DataFrame(records, columns=columns).take(codes).set_axis(objects.index)
