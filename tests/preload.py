"""Imports what every `ForkedCommand` inherits. Airflow is absent: it reads its settings once."""

import gc
from importlib import import_module

from geoab_tasks.config import PIPELINES
from geoab_tasks.orchestration.task_modules import import_task_modules

gc.set_threshold(200_000)
for pipeline in PIPELINES:
    import_task_modules(pipeline)
for module_name in (
    "cadwyn",
    "geoab_tasks.loading",
    "geoab_tasks.orchestration.standalone.home",
    "jwt",
    "libcst",
    "pendulum",
    "psycopg",
    "rich.progress",
    "svcs",
    "tests.commands",
    "upath",
):
    import_module(module_name)
gc.freeze()
