"""Builds URLs in Airflow's UI, which may be served under a path prefix."""

from urllib.parse import quote, urlencode, urlsplit

from airflow.sdk import BaseOperator, BaseOperatorLink, conf
from airflow.sdk.types import TaskInstanceKey

from geoab_tasks.orchestration.names import URL_PREFIX


def get_airflow_url(path: str) -> str:
    return urlsplit(conf.get("api", "base_url", fallback=None) or "").path.rstrip("/") + path


def get_page_url(path: str) -> str:
    """Return the URL of a page of geoab's plugin."""
    return get_airflow_url(URL_PREFIX + path)


def get_market_url(market: str, *segments: str, **query: object) -> str:
    """Return the URL of a market's page. `segments` may be users' text. A list repeats its key."""
    path = "/".join(quote(segment, safe="") for segment in (market, *segments))
    return get_page_url(f"/markets/{path}") + ("?" + urlencode(query, doseq=True)) * bool(query)


def get_run_path(dag_id: str, run_id: str) -> str:
    """Return a DAG run's path, which is the same in Airflow's UI and in geoab's plugin."""
    return f"/dags/{dag_id}/runs/{quote(run_id, safe='')}"


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        return get_page_url(get_run_path(ti_key.dag_id, ti_key.run_id))
