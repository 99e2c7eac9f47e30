"""The DAGs' params, which Airflow shows as a trigger form and accepts as a run's conf."""

from collections.abc import Collection, Mapping
from typing import Any

from airflow.sdk import Param

from geoab_tasks.config.requests import LOCATION_ROLES, DesignRequest, PlanRequest, WhatIfRequest
from geoab_tasks.errors import ConfigError, describe_unknown_name
from geoab_tasks.orchestration.json_schema import get_field_schemas
from geoab_tasks.orchestration.names import DagKind

_WHAT_IF_SECTION = "What if: any value here adds designs, and leaves the published run as it is"


def build_params(kind: DagKind) -> dict[str, Param]:
    """Return a DAG's params. Each defaults to null, which takes the configured value."""
    as_of = Param(
        None,
        type=["null", "string"],
        format="date-time" if kind == "site" else "date",
        title="As of",
        description="The run reads only data before this. By default, the run's logical date.",
    )
    if kind == "geo":
        return {"as_of": as_of} | _convert_fields(WhatIfRequest, section=_WHAT_IF_SECTION)
    return {"as_of": as_of} | (_convert_fields(PlanRequest) if kind == "plan" else {})


def get_options(conf: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the entries of `conf` that have a value. The trigger form submits blank fields too."""
    return {key: value for key, value in (conf or {}).items() if value not in (None, "", [])}


def is_what_if(dag_id: str, conf: Mapping[str, Any] | None) -> bool:
    """Return whether this is a run of a geo DAG with any option besides `as_of`."""
    return dag_id.startswith("geoab_geo_") and bool(get_options(conf).keys() - {"as_of"})


def reject_unknown_keys(conf: Mapping[str, Any] | None, known_keys: Collection[str]) -> None:
    """Raise ConfigError for a key that is no param. Airflow would accept it, and ignore it."""
    for key in conf or {}:
        if key not in known_keys:
            raise ConfigError(
                f"The run's conf has an {describe_unknown_name('key', key, known_keys)} "
                "Trigger a new run without it."
            )


def _convert_fields(model: type[DesignRequest], **attributes: Any) -> dict[str, Param]:
    fields, params = get_field_schemas(model), {}
    del fields["as_of"]
    for name, schema in sorted(fields.items(), key=lambda item: item[0] in LOCATION_ROLES):
        schema.pop("default", None)
        if schema.get("items") == {"type": "string"}:
            del schema["items"]  # an id may be written as a number
        if "enum" in schema:
            schema["enum"] = [None, *schema["enum"]]
            schema["values_display"] = {"null": "As configured"}
        schema["type"] = ["null", schema["type"]]
        params[name] = Param(None, **schema, **attributes)
    return params
