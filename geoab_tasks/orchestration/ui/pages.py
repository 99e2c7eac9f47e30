"""The routes' shared dependencies: the results store, the market and template rendering."""

import datetime as dt
from typing import Annotated, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi import Depends, HTTPException, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Engine

from geoab_tasks.config import Market, read_config
from geoab_tasks.formatting import format_timestamp
from geoab_tasks.orchestration.connections import create_store_engine
from geoab_tasks.orchestration.links import (
    get_airflow_url,
    get_market_url,
    get_page_url,
    get_run_path,
)
from geoab_tasks.orchestration.ui.access import Authorizer, DagAuthorizer
from geoab_tasks.reports.page import CONTENT_SECURITY_POLICY, get_template_environment
from geoab_tasks.warehouse.migrate import migrate

PAGE_POLICY = f"{CONTENT_SECURITY_POLICY}; form-action 'self'; frame-ancestors 'self'"
_REFRESH_SECONDS = 3

_environment = get_template_environment(__package__)
_environment.globals.update(
    airflow_url=get_airflow_url,
    market_url=get_market_url,
    page_url=get_page_url,
    run_path=get_run_path,
)


def _format_local_time(instant: dt.datetime | None, market: Market) -> str:
    return format_timestamp(instant and instant.astimezone(ZoneInfo(market.timezone)))


_environment.filters.update(local_time=_format_local_time)


def _open_store() -> Engine:
    engine = create_store_engine(read_config())
    migrate(engine)
    return engine


Store = Annotated[Engine, Depends(_open_store)]


class MarketPages:
    """Renders the pages under /markets/{market}, with the navigation that the user may use.

    It authorizes nothing: a route declares `require_permission`, which FastAPI resolves first.
    """

    def __init__(self, market: str, authorizer: Authorizer) -> None:
        config = read_config()
        if market not in config.markets:
            raise HTTPException(404, f"geoab.toml has no market {market!r}.")
        self.market: Market = config.get_market(market)
        self.authorizer: DagAuthorizer = authorizer

    @property
    def today(self) -> dt.date:
        return self.market.get_today()

    def render(self, template: str, /, *, status_code: int = 200, **context: Any) -> HTMLResponse:
        """Render a template that extends "market.html". It gets `market` and `authorizer`."""
        shared = {"market": self.market, "authorizer": self.authorizer}
        return render_page(template, status_code=status_code, **shared | context)

    def redirect(self, *segments: str, **query: object) -> RedirectResponse:
        """Answer a POST with a page of the market, so that a reload submits nothing."""
        return RedirectResponse(get_market_url(self.market.name, *segments, **query), 303)


Pages = Annotated[MarketPages, Depends(MarketPages)]


def render_page(template: str, /, *, status_code: int = 200, **context: Any) -> HTMLResponse:
    """Render `template`, a file in templates/ that extends "page.html"."""
    return HTMLResponse(_environment.get_template(template).render(context), status_code)


def add_refresh(response: Response) -> Response:
    """Make the browser reload a page that shows an active DAG run."""
    response.headers["Refresh"] = str(_REFRESH_SECONDS)
    return response


def build_attachment(file_name: str, content: bytes | str, media_type: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"
    return Response(content, media_type=media_type, headers={"Content-Disposition": disposition})
