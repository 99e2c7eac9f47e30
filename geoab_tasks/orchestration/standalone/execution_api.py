"""Shortens the start of Airflow's in-process execution API."""

from airflow.api_fastapi.execution_api import routes, versions
from airflow.sdk.api.datamodels._generated import API_VERSION
from cadwyn import Version, VersionBundle

# Another version may need other routes, so it keeps Airflow's default behavior.
SUPPORTED_API_VERSION = "2026-12-01"
_UNUSED_ROUTE_MODULES = (
    "asset_events",
    "asset_state_store",
    "assets",
    "callbacks",
    "connection_tests",
    "dag_runs",
    "dags",
    "hitl",
    "task_state_store",
)


def drop_unused_routes() -> None:
    """Serve only the version and routes that geoab's tasks request. Call it before the first task.

    Airflow otherwise spends seconds generating routes, for the workers of each earlier release too.
    """
    if not versions.bundle.versions[0].value == API_VERSION == SUPPORTED_API_VERSION:
        return
    for module_name in _UNUSED_ROUTE_MODULES:
        getattr(routes, module_name).router.routes = []
    versions.bundle = VersionBundle(
        Version(API_VERSION), api_version_var=versions.bundle.api_version_var
    )
