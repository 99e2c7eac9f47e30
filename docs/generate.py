"""Generates configuration.md from the settings classes, and tables.md from a migrated database."""

import itertools
import json
import tempfile
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python
from sqlalchemy import inspect

from geoab_tasks.config import Config, Market
from geoab_tasks.config.base import Settings
from geoab_tasks.config.inputs import INPUTS
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import migrate

DOCS_DIRECTORY = Path(__file__).parent
NOTICE = "<!-- Written by `make docs`. Edit the code or docs/generate.py, not this page. -->"
CONFIGURATION_INTRODUCTION = """\
# Configuration

`geoab.toml` is in the directory that `GEOAB_HOME` names, by default the current one. `geoab init`
writes it and `geoab check` validates it. An unknown key is an error, and a market's error stops
only that market's DAGs. A run keeps the settings that it started with.

```toml
[connections]
warehouse = "my_warehouse"
results = "my_results"

[markets.fi]
timezone = "Europe/Helsinki"

[markets.fi.sources.locations]
query = "select id as location_id, name, lat as latitude, lon as longitude from shop.cities"

[markets.fi.sources.orders]
table = "shop.orders"
timezone = "UTC"
columns = { order_id = "id", location_id = "city_id", ordered_at = "created_at" }

[markets.fi.metrics]
margin = { sum = "gross_margin", money = true }
new_customers = { first_orders = true }

[markets.fi.geo]
duration_days = 21
test_share = [0.25, 0.30]
```
"""
TABLES_INTRODUCTION = """\
# Tables

Results are in the schema `geoab`, and loaded files in `source`. A table with a `current_` view
exposes only each market's newest rows in that view. Key columns are in bold. geoab never drops a
table, so your own views and grants are preserved.
"""


def format_table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def find_settings_class(annotation):
    for field_type in (annotation, *get_args(annotation)):
        if isinstance(field_type, type) and issubclass(field_type, Settings):
            return field_type
    return None


def describe_field(field):
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    has_undocumented_choice = any(choice not in field.description for choice in choices)
    return field.description + (
        f" One of: {', '.join(choices)}." if has_undocumented_choice else ""
    )


def format_default(field):
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, [], {}) else f"`{json.dumps(value)}`"


def iterate_settings_sections(model, path):
    fields = {
        name: field for name, field in model.model_fields.items() if name not in ("name", "markets")
    }
    nested = {
        name: field_type
        for name, field in fields.items()
        if (field_type := find_settings_class(field.annotation))
    }
    rows = [
        (f"`{name}`", format_default(field), describe_field(field))
        for name, field in fields.items()
        if name not in nested
    ]
    yield f"## `[{path}]`\n" if path else "## Top level\n"
    yield format_table(("Key", "Default", "Meaning"), rows)
    for name, field_type in nested.items():
        suffix = {"sources": ".INPUT", "metrics": ".METRIC"}.get(name, "")
        yield from iterate_settings_sections(field_type, f"{path}.{name}{suffix}".lstrip("."))


def render_configuration_page():
    def format_columns(columns):
        return ", ".join(f"`{name}` ({field_type})" for name, field_type in columns.items())

    inputs = [
        (f"`{spec.name}`", format_columns(spec.required), format_columns(spec.optional))
        for spec in INPUTS.values()
    ]
    return "\n".join(
        [
            NOTICE,
            CONFIGURATION_INTRODUCTION,
            *iterate_settings_sections(Config, ""),
            *iterate_settings_sections(Market, "markets.NAME"),
            "## Inputs\n",
            format_table(("`INPUT`", "Columns", "Optional columns"), inputs),
        ]
    )


def render_tables_page(store):
    inspector = inspect(store)
    views, parts = inspector.get_view_names("geoab"), [NOTICE, TABLES_INTRODUCTION]
    tables = (
        [(schema_name, name) for name in sorted(inspector.get_table_names(schema_name))]
        for schema_name in ("geoab", "source")
    )
    for schema, name in itertools.chain(*tables):
        if name == "schema_version":
            continue
        primary_key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
        view = f" View: `current_{name}`." if f"current_{name}" in views else ""
        rows = [
            (
                f"**{column['name']}**" if column["name"] in primary_key else column["name"],
                column["type"].compile(store.dialect).lower(),
                column["comment"],
            )
            for column in inspector.get_columns(name, schema)
        ]
        parts += [
            f"## {schema}.{name}\n",
            f"{inspector.get_table_comment(name, schema)['text']}.{view}\n",
            format_table(("Column", "Type", "Meaning"), rows),
        ]
    return "\n".join(parts)


if __name__ == "__main__":
    (DOCS_DIRECTORY / "configuration.md").write_text(render_configuration_page(), encoding="utf-8")
    with (
        tempfile.TemporaryDirectory() as directory,
        (server := EmbeddedPostgres(Path(directory))).lease(),
    ):
        engine = create_postgres_engine(get_embedded_url(server, "geoab"))
        migrate(engine)
        (DOCS_DIRECTORY / "tables.md").write_text(render_tables_page(engine), encoding="utf-8")
