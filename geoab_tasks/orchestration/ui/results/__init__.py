"""The pages that show experiments and their results."""

from fastapi import APIRouter

from geoab_tasks.orchestration.ui.results import experiments

router = APIRouter(prefix="/markets/{market}")
router.include_router(experiments.router)
