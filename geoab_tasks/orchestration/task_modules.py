"""Prepares a process for a pipeline's tasks, with the modules that they import lazily too."""

import ctypes
import os
from importlib import import_module

from geoab_tasks.choices import Pipeline

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h
_COMMON_MODULES = (
    "geoab_tasks.runs.audit",
    "geoab_tasks.runs.extraction",
    "geoab_tasks.runs.report",
    "pyarrow.dataset",
    "pyarrow.parquet",
)
_MODULES_BY_PIPELINE: dict[Pipeline, tuple[str, ...]] = {
    "geo": (
        "geoab_tasks.geo.pipeline.tasks",
        "geoab_tasks.geo.pipeline.suites",
        "geoab_tasks.geo.reporting.report",
    ),
    "readout": (
        "geoab_tasks.experiments.pipeline.tasks",
        "geoab_tasks.experiments.pipeline.suites",
        "geoab_tasks.experiments.pipeline.report",
    ),
    "segments": (
        "geoab_tasks.segments.pipeline.tasks",
        "geoab_tasks.segments.pipeline.suites",
        "geoab_tasks.segments.reporting.report",
        "geoab_tasks.segments.duckdb_adapter",
    ),
    "site": (
        "geoab_tasks.site.pipeline.tasks",
        "geoab_tasks.site.pipeline.suites",
        "geoab_tasks.site.reporting.report",
    ),
}


def configure_libraries() -> None:
    """Call it before `import_task_modules`, in a process that forks tasks or their workers."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads would spin after every fork.
    # By default, glibc returns each freed array to the kernel, and the next one faults it in again.
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def import_task_modules(pipeline: Pipeline) -> None:
    for module_name in (*_MODULES_BY_PIPELINE[pipeline], *_COMMON_MODULES):
        import_module(module_name)
