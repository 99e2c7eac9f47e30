"""A pipeline's task: a function of a run, with the artifacts that it reads and writes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Concatenate, Generic, ParamSpec, TypeVar

from geoab_tasks.runs.artifacts import Artifact, TaskDeclaration
from geoab_tasks.runs.run import Run

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Task(Generic[P, R]):
    function: Callable[Concatenate[Run, P], R]
    declaration: TaskDeclaration

    def __call__(self, run: Run, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(replace(run, declaration=self.declaration), *args, **kwargs)


def declare_task(
    *, reads: Iterable[Artifact] = (), writes: Iterable[Artifact] = ()
) -> Callable[[Callable[Concatenate[Run, P], R]], Task[P, R]]:
    """Decorate a task function. Its run raises LookupError for any artifact not listed here."""

    def decorate(function: Callable[Concatenate[Run, P], R]) -> Task[P, R]:
        return Task(function, TaskDeclaration.from_artifacts(function.__name__, reads, writes))

    return decorate
