"""The context that tasks receive: a run's settings, window and staged artifacts."""

import io
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import pandas as pd
from sqlalchemy import Connection, Engine, Row, text

from geoab_tasks.config import Market, Pipeline
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import OutdatedRunError
from geoab_tasks.runs.artifacts import Artifact, FrameArtifact, JsonArtifact, TaskDeclaration
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.erasure import read_erased_users
from geoab_tasks.warehouse.statements import load_sql
from geoab_tasks.window import Window

# A plan or a what-if is extracted and validated like a pipeline's run, but never enters the ledger.
RunKind = Pipeline | Literal["plan"]

T = TypeVar("T")
log = logging.getLogger(__name__)
_ROWS_PER_PART = 200_000


@dataclass(frozen=True)
class Run:
    store: Engine
    extraction_id: int
    pipeline: RunKind
    market: Market
    window: Window
    declaration: TaskDeclaration | None = None  # of the task that is executing

    @property
    def keys(self) -> dict[str, Any]:
        """The values of the columns that identify the run in the extraction and ledger tables."""
        return {
            "extraction_id": self.extraction_id,
            "pipeline": self.pipeline,
            "market": self.market.name,
            "as_of": self.window.date,
            "cutoff": self.window.cutoff,
        }

    def read_extraction(self) -> Row[Any]:
        """Return the run's current row in geoab.extractions."""
        query = text("select * from geoab.extractions where extraction_id = :extraction_id")
        with self.store.connect() as connection:
            return connection.execute(query, self.keys).one()

    def query(self, name: str, /, **values: Any) -> pd.DataFrame:
        """Run sql/NAME.sql on the results store, with `keys` and `values` as bound parameters."""
        with self.store.connect() as connection:
            return read_frame(connection, load_sql(name), **self.keys | values)

    def add_diagnostic(
        self,
        diagnostic: Diagnostic,
        *,
        experiment: str | None = None,
        location_names: Mapping[str, str] | None = None,
    ) -> None:
        """Record a diagnostic, to be published with the run. A task retry does not repeat it.

        Without `experiment`, its message also goes to `runs.warnings` and the report's frame.
        """
        message = diagnostic.describe(location_names)
        level = logging.INFO if diagnostic.severity == "info" else logging.WARNING
        log.log(level, "%s: %s", diagnostic.code, message)
        row = {
            "experiment": experiment,
            "code": diagnostic.code,
            "severity": diagnostic.severity,
            "location_ids": diagnostic.location_ids,
            "start_date": diagnostic.start,
            "end_date": diagnostic.end,
            "message": message,
        }
        with self.store.begin() as connection:
            values = self.keys | {"document": json.dumps(row, default=str)}
            connection.execute(load_sql("runs/add_diagnostic"), values)

    def record_input(self, name: str, value: Any) -> None:
        """Record in the ledger's `inputs` which earlier state the run used."""
        with self.store.begin() as connection:
            inputs = json.dumps({name: value}, default=str)
            connection.execute(load_sql("runs/add_input"), self.keys | {"new_inputs": inputs})

    def write_frame(self, artifact: FrameArtifact, frame: pd.DataFrame) -> None:
        """Stage `frame` without its index. In `extract`, sort it: row order enters `input_hash`."""
        if missing_columns := [column for column in artifact.columns if column not in frame]:
            raise TypeError(
                f"The frame for artifact {artifact.name!r} lacks columns {missing_columns}."
            )
        with self.store.begin() as connection:
            if has_user_ids := "user_id" in frame:
                frame = read_erased_users(connection, self.market.name).filter_rows(frame)
            starts = range(0, max(len(frame), 1), _ROWS_PER_PART)
            parts = (frame.iloc[start : start + _ROWS_PER_PART] for start in starts)
            contents = (part.to_parquet(index=False, compression="zstd") for part in parts)
            self._write_parts(connection, artifact, contents, has_user_ids)

    def read_frame(
        self, artifact: FrameArtifact, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        return pd.concat(self.iterate_parts(artifact, columns), ignore_index=True)

    def iterate_parts(
        self, artifact: FrameArtifact, columns: Sequence[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield a staged frame in parts of bounded row count."""
        for content in self._read_parts(artifact):
            yield pd.read_parquet(io.BytesIO(content), columns=columns)

    def write_json(self, artifact: JsonArtifact[T], value: T) -> None:
        content = artifact.adapter.dump_json(value, warnings="error")
        with self.store.begin() as connection:
            self._write_parts(connection, artifact, [content])

    def read_json(self, artifact: JsonArtifact[T]) -> T:
        return artifact.adapter.validate_json(b"".join(self._read_parts(artifact)))

    def _write_parts(
        self,
        connection: Connection,
        artifact: Artifact,
        contents: Iterable[bytes],
        has_user_ids: bool = False,
    ) -> None:
        if self.declaration:
            self.declaration.require_write(artifact)
        parameters = self.keys | {"name": artifact.name, "has_user_ids": has_user_ids}
        connection.execute(load_sql("runs/delete_artifact"), parameters)
        for part, content in enumerate(contents):
            connection.execute(
                load_sql("runs/add_artifact_part"), parameters | {"part": part, "content": content}
            )

    def _read_parts(self, artifact: Artifact) -> Iterator[bytes]:
        if self.declaration:
            self.declaration.require_read(artifact)
        name = artifact.name
        with self.store.connect() as connection:
            connection.execution_options(yield_per=1)
            parts = connection.scalars(load_sql("runs/artifact_parts"), self.keys | {"name": name})
            is_staged = False
            for content in parts:
                is_staged = True
                yield bytes(content)
        if not is_staged:
            raise OutdatedRunError(
                f"Extraction {self.extraction_id} has no staged {name!r}: an earlier task has not "
                "run, or its staged data has expired. Clear `extract` with its downstream tasks."
            )
