"""The pages that plan a test, and show and compare designs."""

from fastapi import APIRouter, Depends, HTTPException

from geoab_tasks.orchestration.ui.access import require_permission
from geoab_tasks.orchestration.ui.pages import Pages
from geoab_tasks.orchestration.ui.planning import designs, new_plan, plans


def _require_geo_pipeline(pages: Pages) -> None:
    if "geo" not in pages.market.pipelines:
        raise HTTPException(404, f"markets.{pages.market.name}.pipelines does not include geo.")


router = APIRouter(
    prefix="/markets/{market}",
    dependencies=[require_permission("geo"), Depends(_require_geo_pipeline)],
)
for _module in new_plan, plans, designs:  # /plans/new precedes /plans/{run_id}
    router.include_router(_module.router)
