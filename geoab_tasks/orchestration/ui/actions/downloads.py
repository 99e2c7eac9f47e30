"""Serves the files of `geoab export` for a design or an experiment, with their notes.

A file is a link, because Airflow's iframe cannot start a download itself: frame.js follows the
link from Airflow's document. Each request writes the files again, so the server keeps no state.
"""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field
from sqlalchemy import Engine

from geoab_tasks.errors import DataError, GeoabError
from geoab_tasks.experiments.exports.option_values import (
    DEFAULT_RADIUS_KM,
    LocationType,
    SplitFormat,
)
from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.actions.errors import record_error
from geoab_tasks.orchestration.ui.dependencies import convert_not_found, open_warehouse
from geoab_tasks.orchestration.ui.forms import Form, FormModel
from geoab_tasks.orchestration.ui.pages import MarketPages, Pages, Store, build_attachment

if TYPE_CHECKING:
    from geoab_tasks.experiments.exports.targeting import Targeting

router = APIRouter()

_MEDIA_TYPES = {".csv": "text/csv", ".geojson": "application/geo+json", ".json": "application/json"}


class ExportForm(FormModel):
    format: SplitFormat = Field(title="Format")
    cell: int | None = Field(
        None, title="Cell", description="Each has its own campaign.", ge=1, le=999
    )
    campaign: str | None = Field(
        None, title="Campaign", description="Its exact name in Google Ads.", max_length=256
    )
    radius_km: int = Field(
        DEFAULT_RADIUS_KM,
        title="Radius in km",
        description="Near the other arm, circles are smaller.",
    )
    country: str | None = Field(None, title="Country", description="A code such as FI.")
    location_type: LocationType | None = Field(None, title="Location type")


@router.get("/designs/{design_id}/downloads", dependencies=[require_permission("geo")])
def show_design_downloads(design_id: str, request: Request, pages: Pages, store: Store) -> Response:
    from geoab_tasks.experiments.exports.targeting import read_design_targeting

    with convert_not_found():
        targeting = read_design_targeting(store, pages.market.name, design_id)
    return _serve_downloads("designs", targeting, request.query_params, pages, store)


@router.get("/experiments/{name}/downloads", dependencies=[require_permission("readout")])
def show_experiment_downloads(name: str, request: Request, pages: Pages, store: Store) -> Response:
    from geoab_tasks.experiments.exports.targeting import read_experiment_targeting

    try:
        with convert_not_found():
            targeting = read_experiment_targeting(store, pages.market.name, name)
    except DataError as error:  # it was cancelled
        raise HTTPException(409, str(error)) from None
    return _serve_downloads("experiments", targeting, request.query_params, pages, store)


def _serve_downloads(
    collection: str,
    targeting: "Targeting",
    query: Mapping[str, str],
    pages: MarketPages,
    store: Engine,
) -> Response:
    """With `format` in the query, list that export's files and notes; with `file`, send one."""
    from geoab_tasks.experiments.exports.splits import ExportRequest, export_split

    form, result, files = Form(ExportForm, query), None, {}
    if "format" in query and (fields := form.parse()):
        request = ExportRequest(fields.format, **fields.model_dump(exclude={"format"}))
        try:
            with TemporaryDirectory() as directory:
                path = Path(directory, request.file_name)
                result = export_split(
                    request,
                    targeting,
                    pages.market,
                    path,
                    store=store,
                    get_warehouse=open_warehouse,
                )
                files = {path.name: path.read_bytes() for path in result.paths}
        except GeoabError as error:
            record_error(form, error)
    prefix, requested_name = f"{pages.market.name}-{targeting.name}-", query.get("file")
    if result and requested_name:
        if requested_name not in files:
            raise HTTPException(404, f"This export has no file {requested_name!r}.")
        media_type = _MEDIA_TYPES[Path(requested_name).suffix]
        return build_attachment(prefix + requested_name, files[requested_name], media_type)
    return pages.render(
        "actions/downloads.html",
        status_code=form.status_code,
        collection=collection,
        targeting=targeting,
        form=form,
        options={
            name: form.values[name] for name in ExportForm.model_fields if name in form.values
        },
        result=result,
        file_prefix=prefix,
    )
