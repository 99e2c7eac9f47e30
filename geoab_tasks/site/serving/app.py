"""The HTTP interface of `geoab serve`: routes, request validation and status codes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError
from pydantic_core import to_json
from sqlalchemy import Engine
from starlette.requests import ClientDisconnect

from geoab_tasks.config import Market
from geoab_tasks.errors import GeoabError, describe_validation_errors
from geoab_tasks.site.serving.access_control import WINDOW_SECONDS, RateLimiter, is_origin_allowed
from geoab_tasks.site.serving.schemas import (
    AssignRequest,
    ConvertRequest,
    FailuresRequest,
    RequestBody,
    TokenRequest,
)
from geoab_tasks.site.serving.service import AssignmentService, VisitGoneError
from geoab_tasks.site.serving.signing import InvalidTokenError
from geoab_tasks.site.storage.batch_writer import StoreUnavailableError

BodyT = TypeVar("BodyT", bound=RequestBody)
Endpoint = Callable[[Request], Awaitable[Response]]
log = logging.getLogger(__name__)

MAX_BODY_BYTES = 65_536  # large enough for a preview token with many long values
BODY_TIMEOUT_SECONDS = 10
REFRESH_INTERVAL_SECONDS = 2
_STATIC_DIRECTORY = Path(__file__).parent / "static"


class ForbiddenOriginError(GeoabError):
    """The request's origin is not in `site.origins`."""


class RateLimitError(GeoabError):
    """The client has exceeded `site.requests_per_minute`."""


class BodyTooLargeError(GeoabError):
    """The request body exceeds MAX_BODY_BYTES."""


_STATUS_BY_ERROR: dict[type[Exception], int] = {
    ForbiddenOriginError: 403,
    InvalidTokenError: 403,
    VisitGoneError: 410,
    BodyTooLargeError: 413,
    RateLimitError: 429,
    StoreUnavailableError: 503,
}


def create_app(store: Engine, markets: Sequence[Market]) -> FastAPI:
    """Create an app that serves each market under /sites/NAME/, and /health."""
    services = [AssignmentService(store, market) for market in markets]
    is_healthy = True

    async def refresh_periodically() -> None:
        nonlocal is_healthy
        while True:
            await asyncio.sleep(REFRESH_INTERVAL_SECONDS)
            results = [await asyncio.to_thread(_try_refresh, service) for service in services]
            is_healthy = all(results)

    @asynccontextmanager
    async def run_lifespan(_: FastAPI) -> AsyncIterator[None]:
        refresh_task = asyncio.create_task(refresh_periodically())
        yield
        refresh_task.cancel()
        for service in services:
            service.close()

    app = FastAPI(lifespan=run_lifespan, openapi_url=None)
    for market, service in zip(markets, services, strict=True):
        limiter = RateLimiter(market.site.requests_per_minute)
        endpoints = {
            "assign": _create_endpoint(market, limiter, AssignRequest, service.assign_page),
            "convert": _create_endpoint(market, limiter, ConvertRequest, service.record_conversion),
            "failures": _create_endpoint(market, limiter, FailuresRequest, service.record_failures),
            "preview": _create_endpoint(market, limiter, TokenRequest, service.get_preview),
        }
        for name, endpoint in endpoints.items():
            app.add_route(f"/sites/{market.name}/{name}", endpoint, ["POST", "OPTIONS"])
        for path in _STATIC_DIRECTORY.iterdir():
            app.add_route(f"/sites/{market.name}/{path.name}", _create_script_endpoint(path))

    @app.get("/health")
    async def get_health() -> Response:
        return JSONResponse({"ok": is_healthy}, 200 if is_healthy else 503)

    return app


def _try_refresh(service: AssignmentService) -> bool:
    try:
        service.refresh_policy()
    except Exception as error:
        log.error("Policy refresh failed; serving the cached policy: %s", error)
        return False
    return True


def _create_endpoint(
    market: Market,
    limiter: RateLimiter,
    body_type: type[BodyT],
    handler: Callable[[BodyT], Awaitable[object]],
) -> Endpoint:
    """Wrap `handler` in the origin check, the rate limit and body validation.

    The body is parsed as JSON under any content type, since text/plain avoids a CORS preflight.
    """

    async def handle_request(request: Request) -> Response:
        origin, headers = request.headers.get("origin"), {"cache-control": "no-store"}
        try:
            if not is_origin_allowed(origin, request.headers.get("host", ""), market.site.origins):
                raise ForbiddenOriginError(
                    f"The origin {origin!r} is not in markets.{market.name}.site.origins."
                )
            headers["access-control-allow-origin"] = origin or "*"
            if not limiter.try_acquire(request.client.host if request.client else ""):
                headers["retry-after"] = str(WINDOW_SECONDS)
                limit = market.site.requests_per_minute
                raise RateLimitError(f"This address has exceeded requests_per_minute={limit}.")
            if request.method == "OPTIONS":
                headers["access-control-allow-headers"] = "content-type"
                return Response(None, 204, headers)
            body = body_type.model_validate_json(await _read_body(request))
            status, content = 200, await handler(body)
        except ValidationError as error:
            status, content = 422, {"detail": describe_validation_errors(error)[0]}
        except (ClientDisconnect, TimeoutError):
            detail = f"The body was not received within {BODY_TIMEOUT_SECONDS} seconds."
            status, content = 408, {"detail": detail}
        except GeoabError as error:
            status, content = _STATUS_BY_ERROR[type(error)], {"detail": str(error)}
        return Response(to_json(content), status, headers, "application/json")

    return handle_request


async def _read_body(request: Request) -> bytes:
    body = b""
    async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise BodyTooLargeError(f"The body exceeds {MAX_BODY_BYTES:,} bytes.")
    return body


def _create_script_endpoint(path: Path) -> Endpoint:
    # The preview's modules must match the editor, with which they exchange messages.
    cache_control = "no-cache" if path.name.startswith("preview") else "max-age=3600"
    headers = {"cache-control": cache_control, "access-control-allow-origin": "*"}

    async def get_script(_: Request) -> Response:
        return FileResponse(path, headers=headers, media_type="text/javascript")

    return get_script
