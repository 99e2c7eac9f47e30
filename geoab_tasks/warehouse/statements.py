"""Loads the SQL templates in sql/, and acquires advisory locks."""

from functools import cache
from typing import Any

import jinja2
from sqlalchemy import Connection, TextClause, text

from geoab_tasks import resources


@cache
def _get_template_environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(resources.SQL_DIRECTORY)
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)


def render_sql(name: str, /, **template_variables: Any) -> str:
    """Render sql/NAME.sql. Variables select its structure; bind values as `:name` instead."""
    return _get_template_environment().get_template(f"{name}.sql").render(template_variables)


def load_sql(name: str, /, **template_variables: Any) -> TextClause:
    return text(render_sql(name, **template_variables))


def acquire_lock(connection: Connection, *key: str, shared: bool = False) -> None:
    """Wait for the advisory lock named by `key`, and hold it until the transaction ends."""
    query = text(f"select pg_advisory_xact_lock{'_shared' * shared}(hashtextextended(:key, 0))")
    connection.execute(query, {"key": "/".join(("geoab", *key))})


# Released migrations, which are never edited, import these two names.
statement, render = load_sql, render_sql
