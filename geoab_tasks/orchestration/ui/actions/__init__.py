"""The forms that launch, download, amend and stop an experiment.

Routes import the analysis and the exports lazily, because SciPy is slow to load.
"""

from fastapi import APIRouter

from geoab_tasks.orchestration.ui.actions import amend, downloads, launch, stop

router = APIRouter(prefix="/markets/{market}")
for _module in launch, downloads, amend, stop:
    router.include_router(_module.router)
