"""Authorizes requests by DAG. Airflow does not protect a plugin's routes by default."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, HTTPException, Request

from geoab_tasks.config import Market, Pipeline
from geoab_tasks.orchestration.names import get_dag_id

Method = Literal["GET", "PUT"]


@dataclass(frozen=True)
class DagAuthorizer:
    """Checks the user's permissions on DAGs: "GET" to read one, and "PUT" to edit it."""

    request: Request
    user: GetUserDep

    @property
    def author(self) -> str:
        """The name that the user's writes record."""
        return self.user.get_name()

    def is_authorized(self, pipeline: Pipeline, market: str, method: Method = "GET") -> bool:
        check_access = requires_access_dag(method, param_dag_id=get_dag_id(pipeline, market))
        try:
            check_access(self.request, self.user)
        except HTTPException:
            return False
        return True

    def list_readable_pipelines(self, market: Market) -> list[Pipeline]:
        return [name for name in market.pipelines if self.is_authorized(name, market.name)]

    def require_access(self, pipeline: Pipeline, market: str, method: Method = "GET") -> None:
        if not self.is_authorized(pipeline, market, method):
            action, dag_id = "edit" if method == "PUT" else "read", get_dag_id(pipeline, market)
            raise HTTPException(403, f"You lack the permission to {action} the DAG {dag_id}.")


Authorizer = Annotated[DagAuthorizer, Depends(DagAuthorizer)]


def require_permission(pipeline: Pipeline, method: Method = "GET") -> Any:
    """Return a dependency that responds 403 unless the user may access `{market}`'s DAG."""

    def check_permission(market: str, authorizer: Authorizer) -> None:
        authorizer.require_access(pipeline, market, method)

    return Depends(check_permission)


def reject_cross_origin_writes(request: Request) -> None:
    """Prevent CSRF: a page on another port of this host would send the user's cookie."""
    if request.method in ("GET", "HEAD"):
        return
    origin, fetch_site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    # Browsers send Sec-Fetch-Site only over HTTPS and to loopback.
    is_same_origin = (
        fetch_site == "same-origin"
        if fetch_site
        else origin in (None, f"http://{request.url.netloc}")
    )
    if not is_same_origin:
        raise HTTPException(403, "Changes are accepted only from Airflow's own pages.")
