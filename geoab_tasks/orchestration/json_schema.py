"""Reads a pydantic model's fields as JSON schemas, for Airflow's params and for the forms."""

from typing import Any

from pydantic import BaseModel


def get_field_schemas(model: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """Return the schemas by field name. An optional field has the type that is not null."""
    return {
        name: {key: value for key, value in schema.items() if key != "anyOf"}
        | schema.get("anyOf", [{}])[0]
        for name, schema in model.model_json_schema()["properties"].items()
    }
