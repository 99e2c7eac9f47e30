"""Declares the values that a run's tasks exchange, and which task reads and writes each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Generic, Self, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@dataclass(frozen=True)
class Artifact:
    """A value staged in Postgres under the run's `extraction_id`."""

    name: str

    def with_key(self, key: int | str) -> Self:
        """Return one member of a family of artifacts, such as one shard's."""
        return replace(self, name=f"{self.name}/{key}")

    @property
    def family_name(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class FrameArtifact(Artifact):
    """A DataFrame, stored as Parquet without its index. It has at least `columns`."""

    columns: tuple[str, ...]


@dataclass(frozen=True)
class JsonArtifact(Artifact, Generic[T]):
    """A value of `value_type` (plain data, a dataclass or a pydantic model), stored as JSON."""

    value_type: type[T]

    @property
    def adapter(self) -> TypeAdapter[T]:
        return _get_adapter(self)


@cache  # Building one takes longer than reading most artifacts.
def _get_adapter(artifact: JsonArtifact[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(artifact.value_type)


@dataclass(frozen=True)
class TaskDeclaration:
    """The family names of the artifacts that a task may read and write."""

    task_name: str
    reads: frozenset[str]
    writes: frozenset[str]

    @classmethod
    def from_artifacts(
        cls, task_name: str, reads: Iterable[Artifact], writes: Iterable[Artifact]
    ) -> Self:
        return cls(
            task_name,
            frozenset(artifact.name for artifact in reads),
            frozenset(artifact.name for artifact in writes),
        )

    def require_read(self, artifact: Artifact) -> None:
        if artifact.family_name not in self.reads | self.writes:
            raise LookupError(f"Task {self.task_name} does not declare {artifact.name!r} in reads.")

    def require_write(self, artifact: Artifact) -> None:
        if artifact.family_name not in self.writes:
            raise LookupError(
                f"Task {self.task_name} does not declare {artifact.name!r} in writes."
            )
