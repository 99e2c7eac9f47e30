"""Adds geoab's page and each run's Report tab to Airflow. Installing geoab registers it."""

from typing import Any

from airflow.sdk.plugins_manager import AirflowPlugin

from geoab_tasks.orchestration.links import get_page_url
from geoab_tasks.orchestration.names import URL_PREFIX


async def serve_pages(scope: Any, receive: Any, send: Any) -> None:
    """Forward to the ASGI app, imported lazily because every task process loads plugins."""
    from geoab_tasks.orchestration.ui.app import app

    await app(scope, receive, send)


def add_trailing_slash(app: Any) -> Any:
    """Return ASGI middleware that serves /geoab as /geoab/: a mount does not match its prefix."""
    prefix = get_page_url("")

    async def forward_request(scope: Any, receive: Any, send: Any) -> None:
        if scope.get("path") == prefix:
            scope = scope | {"path": f"{prefix}/"}
        await app(scope, receive, send)

    return forward_request


class GeoabPlugin(AirflowPlugin):
    name = "geoab"
    fastapi_apps = [{"name": "geoab", "app": serve_pages, "url_prefix": URL_PREFIX}]  # noqa: RUF012
    fastapi_root_middlewares = [{"name": "geoab", "middleware": add_trailing_slash}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "geoab",
            "href": get_page_url("/"),
            "url_route": "geoab",
            "destination": "nav",
            "nav_top_level": True,
        },
        {
            "name": "Report",
            "href": get_page_url("/dags/{DAG_ID}/runs/{RUN_ID}"),
            "url_route": "report",
            "destination": "dag_run",
            "applies_to": {"dag.tags.name": ["geoab"]},
        },
    ]
