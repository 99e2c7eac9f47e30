"""Translates the extract queries from the Postgres dialect to other warehouses' dialects."""

import datetime as dt
from collections.abc import Mapping
from typing import Any, Literal

import sqlglot
from sqlglot import exp

Dialect = Literal["duckdb", "snowflake", "bigquery", "redshift", "spark"]

# Their drivers would bind a datetime as text, or read a naive one in the worker's time zone.
_DIALECTS_WITH_TEXT_DATES = ("snowflake", "spark")
# Postgres rounds a float half to even. The other engines cannot.
_HALF_EVEN_FUNCTIONS = {"duckdb": "ROUND_EVEN", "spark": "BROUND"}


def translate(sql: str, dialect: Dialect, values: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return `sql` in `dialect`, and the `values` to bind: as `$name` in DuckDB, else `:name`."""
    tree = sqlglot.parse_one(sql, read="postgres")
    parameters = {node.name: values[node.name] for node in tree.find_all(exp.Placeholder)}
    for node in reversed(list(tree.dfs())):  # Inner nodes first.
        if (rewritten := _rewrite_node(node, dialect, parameters)) is not node:
            node.replace(rewritten)
    if dialect in _DIALECTS_WITH_TEXT_DATES:
        parameters = {name: _format_if_date(value) for name, value in parameters.items()}
    return tree.sql(dialect, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE), parameters


def quote_identifier(name: str, dialect: Dialect) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)


def _rewrite_node(node: exp.Expr, dialect: Dialect, values: Mapping[str, Any]) -> exp.Expr:
    """Rewrite a construct that SQLGlot would leave untranslated or translate incorrectly."""
    match node:
        case exp.Placeholder() if dialect != "duckdb":
            return _build_parameter(node.name, values[node.name], dialect)
        case exp.CTE():
            node.set("materialized", None)
        case exp.DataType() if dialect == "redshift" and node.is_type("text"):
            return exp.DataType.build("varchar(65535)")  # VARCHAR(MAX), in standard SQL
        case exp.DataType() if dialect == "spark" and node.is_type("timestamp"):
            return exp.DataType.build("timestampntz")
        case exp.Round() if dialect in _HALF_EVEN_FUNCTIONS and not node.args.get("decimals"):
            zero = exp.Literal.number(0)
            return _build_call(_HALF_EVEN_FUNCTIONS[dialect], node.this.copy(), zero)
        case exp.Trim() if dialect in ("duckdb", "bigquery") and not node.expression:
            # By default they trim other whitespace too, such as a no-break space.
            node.set("expression", exp.Literal.string(" "))
            if dialect == "duckdb" and isinstance(node.this, exp.Column):
                return _trim_only_if_padded(node)
        case exp.AtTimeZone() if dialect not in ("duckdb", "redshift"):
            return _rewrite_at_time_zone(node.this.copy(), node.args["zone"].copy(), dialect)
        case exp.Extract() if node.name.lower() == "dow" and dialect in ("bigquery", "spark"):
            one_based_weekday = exp.Extract(
                this=exp.var("DAYOFWEEK"), expression=node.expression.copy()
            )
            return exp.paren(one_based_weekday - 1)
        case exp.Extract() if node.name.lower() == "dow" and dialect == "snowflake":
            # Snowflake's DAYOFWEEK depends on the account's WEEK_START.
            return exp.paren(_build_call("DAYOFWEEKISO", node.expression.copy()) % 7)
    return node


def _trim_only_if_padded(trim: exp.Trim) -> exp.Expr:
    """DuckDB's TRIM of given characters is several times slower than this test for them."""
    text = trim.this
    return exp.case().when(text.like(" %").or_(text.like("% ")), trim).else_(text)


def _build_parameter(name: str, value: object, dialect: Dialect) -> exp.Expr:
    parameter = exp.var(f":{name}")
    if dialect not in _DIALECTS_WITH_TEXT_DATES or not isinstance(value, dt.date):
        return parameter
    if isinstance(value, dt.datetime):
        return exp.cast(parameter, "timestamptz" if value.tzinfo else "timestampntz")
    return exp.cast(parameter, "date")


def _format_if_date(value: object) -> object:
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).isoformat()
    return value.isoformat() if isinstance(value, dt.date) else value


def _rewrite_at_time_zone(timestamp: exp.Expr, zone: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Convert a naive timestamp to an instant, or an instant to local time.

    Postgres infers the direction from the type. Here, an explicit cast to timestamp marks it naive.
    On Snowflake and Spark, the session's zone must be UTC.
    """
    is_naive = isinstance(timestamp, exp.Cast) and timestamp.is_type("timestamp", "timestampntz")
    utc = exp.Literal.string("UTC")
    if dialect == "bigquery":
        return _build_call("TIMESTAMP" if is_naive else "DATETIME", timestamp, zone)
    if is_naive:
        in_utc = _build_call("CONVERT_TIMEZONE", zone, utc, _cast_to_naive(timestamp.this))
        return exp.cast(in_utc, "timestamptz")
    if dialect == "snowflake":  # A direct cast of TIMESTAMP_TZ would drop the value's own offset.
        timestamp = exp.cast(timestamp, "timestampltz")
    return _build_call("CONVERT_TIMEZONE", utc, zone, _cast_to_naive(timestamp))


def _cast_to_naive(timestamp: exp.Expr) -> exp.Expr:
    return exp.cast(timestamp, "timestampntz")


def _build_call(function: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))
