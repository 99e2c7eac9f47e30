"""Test doubles for a deployment's auth manager and notifier."""

from pathlib import Path

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.sdk import BaseNotifier

from tests.browser.support import ANALYST_MARKETS

_ANALYST_DAG_IDS = {
    f"geoab_{kind}_{market}" for kind in ("geo", "plan", "readout") for market in ANALYST_MARKETS
}
# A user's role decides between reading and editing: see the `up` fixture.
DAG_IDS_BY_USER = {
    "guest": {"geoab_geo_stale", "geoab_site_shop"},
    "manager": {"geoab_site_shop"},
    "analyst": _ANALYST_DAG_IDS,
    "reader": _ANALYST_DAG_IDS,
    "designer": {f"geoab_geo_{market}" for market in ANALYST_MARKETS},
}


class PerDagAuthManager(SimpleAuthManager):
    """Authorizes by DAG, as production auth managers do and SimpleAuthManager does not."""

    def is_authorized_dag(self, *, user, details=None, **kwargs):
        if user.username in DAG_IDS_BY_USER and not (
            details and details.id in DAG_IDS_BY_USER[user.username]
        ):
            return False
        return super().is_authorized_dag(user=user, details=details, **kwargs)


class FileNotifier(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, path, text):
        super().__init__()
        self.path, self.text = path, text

    def notify(self, context):
        with Path(self.path).open("a") as file:
            print(self.text, file=file)
