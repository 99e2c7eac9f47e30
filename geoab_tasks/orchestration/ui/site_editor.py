"""The site editor's routes. All require permission to edit that market's site DAG."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import APIRouter, Body, Depends, Header, HTTPException, Query, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError

from geoab_tasks.config import read_config
from geoab_tasks.errors import ConfigError
from geoab_tasks.formatting import format_timestamp
from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.pages import Store, render_page
from geoab_tasks.reports.page import FRAME_SCRIPT_SOURCE

if TYPE_CHECKING:
    from geoab_tasks.site.bandit.layout_checks import Problem
    from geoab_tasks.site.storage.failures import ValueFailures


def _require_site_pipeline(market: str) -> None:
    if "site" not in read_config().get_market(market).pipelines:
        raise ConfigError(f"markets.{market}.pipelines does not include 'site'.")


router = APIRouter(
    prefix="/sites/{market}",
    dependencies=[require_permission("site", "PUT"), Depends(_require_site_pipeline)],
)

_SCRIPT_DIRECTORY = Path(__file__).parent / "static" / "site_editor"
_VERSIONS_PER_PAGE = 20
_CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; script-src 'self' {FRAME_SCRIPT_SOURCE}; connect-src 'self'; "
    "style-src 'unsafe-inline'; frame-src http: https:; frame-ancestors 'self'; base-uri 'none'; "
    "form-action 'none'"
)
LayoutBody = Annotated[dict[str, Any], Body()]

# The routes import the site package lazily, because every Airflow process loads this plugin.


@router.get("")
def get_editor(market: str, store: Store, user: GetUserDep) -> Response:
    from geoab_tasks.site.storage.failures import FAILURE_DESCRIPTIONS, read_failures
    from geoab_tasks.site.storage.layouts import read_layout

    with store.connect() as connection:
        saved = read_layout(connection, market)
        failures = read_failures(connection, market)
    state = {
        "market": market,
        "user": user.get_name(),
        "saved": {"version": saved.version, "layout": saved.layout.model_dump()},
        "failures": [
            {"slot": failure.slot, "value": change.value, "message": _describe_failure(failure)}
            for failure in failures
            for change in saved.layout.list_changes({failure.slot: failure.value})
        ],
        "hasSuspendedValue": any(failure.is_suspended for failure in failures),
        "failureDescriptions": FAILURE_DESCRIPTIONS,
    }
    response = render_page("site_editor.html", market=market, state=state)
    response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
    return response


@router.get("/scripts/{name}")
def get_script(name: str) -> Response:
    if name not in (path.name for path in _SCRIPT_DIRECTORY.iterdir()):
        raise HTTPException(404)
    return FileResponse(_SCRIPT_DIRECTORY / name, media_type="text/javascript")


@router.get("/versions")
def list_versions(
    market: str, store: Store, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    """Return a page of the version history, newest first."""
    from geoab_tasks.site.bandit.layout import SiteLayout
    from geoab_tasks.site.storage.layouts import read_versions

    with store.connect() as connection:
        versions = read_versions(connection, market, limit=_VERSIONS_PER_PAGE + 1, before=before)
    timezone = ZoneInfo(read_config().get_market(market).timezone)
    layouts = [*(saved.layout for saved in versions), SiteLayout()]
    entries = [
        {
            "version": saved.version,
            "saved_at": format_timestamp(saved.saved_at.astimezone(timezone)),
            "saved_by": saved.saved_by,
            "layout": saved.layout.model_dump(),
            "previous_layout": layouts[index + 1].model_dump(),
        }
        for index, saved in enumerate(versions[:_VERSIONS_PER_PAGE])
    ]
    return JSONResponse({"versions": entries})


@router.put("/check")
def check_layout(body: LayoutBody) -> dict[str, Any]:
    """Return the problems for which a save of this layout would be refused."""
    from geoab_tasks.site.bandit.layout_checks import find_problems

    return {"problems": find_problems(body)}


@router.put("/layout")
def put_layout(
    market: str, body: LayoutBody, replaces: int, store: Store, user: GetUserDep
) -> Response:
    """Save a layout. Respond with 422 if it is invalid, and 409 if `replaces` is outdated."""
    from geoab_tasks.site.bandit.layout import SiteLayout
    from geoab_tasks.site.bandit.layout_checks import find_problems
    from geoab_tasks.site.storage.layouts import EditConflictError, save_layout

    if problems := find_problems(body):
        return _build_refusal(problems[0])
    layout = SiteLayout.model_validate(body)
    try:
        with store.begin() as connection:
            version = save_layout(
                connection, market, layout, replaces=replaces, saved_by=user.get_name()
            )
    except EditConflictError as error:
        return JSONResponse({"detail": str(error)}, 409)
    return JSONResponse({"version": version})


@router.put("/preview")
def create_preview_link(
    market: str, body: LayoutBody, origin: Annotated[str, Header()], store: Store
) -> Response:
    """Return a signed URL of the page with the first non-original value of each slot."""
    from geoab_tasks.site.bandit.layout import SiteLayout
    from geoab_tasks.site.bandit.layout_checks import list_problems
    from geoab_tasks.site.serving.preview import sign_preview
    from geoab_tasks.site.storage.secret import read_secret

    try:
        layout = SiteLayout.model_validate(body)
    except ValidationError as error:
        return _build_refusal(list_problems(error)[0])
    changes = layout.list_changes({slot: values[1] for slot, values in layout.choices.items()})
    with store.connect() as connection:
        token = sign_preview(read_secret(connection), market, changes, editor_origin=origin)
    return JSONResponse({"url": layout.url and f"{layout.url}#geoab-preview={token}"})


def _describe_failure(failure: "ValueFailures") -> str:
    share = failure.failure_count / failure.visit_count
    percentage = f"{share:.0%}" if share >= 0.01 else "under 1%"
    suspension = " It is suspended. Save to retry it." if failure.is_suspended else ""
    return (
        f"Could not be applied for {percentage} of visitors ({failure.failure_count:,} of "
        f"{failure.visit_count:,}): {failure.description}.{suspension}"
    )


def _build_refusal(problem: "Problem") -> Response:
    return JSONResponse({"detail": problem.message, "path": problem.path}, 422)
