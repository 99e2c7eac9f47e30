"""Erases users from the results store, and filters them out of later loads and runs.

A user id may be stored only in a column named `user_id`, of a table or of a staged frame. An erased
id is stored as sha256(key || sha256(id)), which migration 0007 could derive from unkeyed hashes.
The keys are in the store, under row-level security, so every worker and every backup has them.
"""

import hashlib
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from sqlalchemy import Connection, Engine, text

from geoab_tasks.config.inputs import INPUTS
from geoab_tasks.errors import ConfigError
from geoab_tasks.warehouse.statements import acquire_lock, load_sql
from geoab_tasks.warehouse.user_ids import UNNORMALIZED_PATTERN, list_spellings, normalize_user_id

ALL_MARKETS = "*"
# These rows are kept with a null user_id: daily totals must not change during an experiment.
_ANONYMIZED_TABLES = {"source.orders"}
# A log with one row per visitor has no user_id: its visit_id identifies the visitor.
_FALLBACK_ID_COLUMNS = {"source.visits": "visit_id"}
_SITE_VISITS_TABLE = "geoab.site_visits"

# Returns the subset of the given ids that belong to erased users.
IdFilter = Callable[[Iterable[str]], list[str]]


@dataclass(frozen=True)
class ErasedUsers:
    """A market's erased users, identified by the keyed hashes of their ids."""

    hashes_by_key: Mapping[bytes, frozenset[bytes]] = field(repr=False)

    def select_ids(self, user_ids: Iterable[str]) -> list[str]:
        return [user_id for user_id in user_ids if self._contains_id(user_id)]

    def filter_rows(self, rows: pd.DataFrame, table: str = "") -> pd.DataFrame:
        """Drop erased users' rows, or set their user_id to null if `table` is anonymized."""
        columns = [name for name in _list_id_columns(table) if name in rows]
        if not self.hashes_by_key or not columns:
            return rows
        ids = rows[columns[0]].fillna(rows[columns[-1]])
        is_erased = ids.isin(self.select_ids(ids.dropna().unique().tolist()))
        if table in _ANONYMIZED_TABLES:
            return rows.assign(user_id=ids.mask(is_erased))
        return rows[~is_erased].reset_index(drop=True)

    def _contains_id(self, user_id: str) -> bool:
        for spelling in list_spellings(user_id):
            for key, hashes in self.hashes_by_key.items():
                if _hash_id(key, spelling) in hashes:
                    return True
        return False


def read_erasure_keys(connection: Connection) -> dict[str, bytes]:
    """Return the keys by key_id, oldest first. Raises ConfigError if a required one is missing."""
    rows = connection.execute(load_sql("erase/keys")).all()
    if not rows or any(row.secret is None for row in rows):
        raise ConfigError(
            "A key is missing from geoab.erasure_keys, so erased users cannot be recognised, and "
            "loads and runs are stopped. Connect as the role that owns geoab's tables, or recover "
            "the key from a backup with `geoab restore FILE --replace`."
        )
    return {row.key_id: bytes(row.secret) for row in rows}


def read_erased_users(
    connection: Connection, market: str, *, for_writing: bool = True
) -> ErasedUsers:
    """Read `market`'s erasures. With `for_writing`, `erase` waits for this transaction to end."""
    if for_writing:
        acquire_lock(connection, "erase", shared=True)
    keys = read_erasure_keys(connection)
    rows = connection.execute(load_sql("erase/hashes"), {"market": market, "all": ALL_MARKETS})
    return ErasedUsers({keys[key_id]: frozenset(map(bytes, hashes)) for key_id, hashes in rows})


def erase(store: Engine, user_ids: Sequence[str], market: str = ALL_MARKETS) -> dict[str, int]:
    """Erase `user_ids` in one transaction. Return the affected row counts by table."""
    normalized_ids = set(map(normalize_user_id, user_ids))

    def select_ids(stored_ids: Iterable[str]) -> list[str]:
        return [user_id for user_id in stored_ids if normalize_user_id(user_id) in normalized_ids]

    with store.begin() as connection:
        acquire_lock(connection, "erase")
        key_id, key = next(iter(read_erasure_keys(connection).items()))
        hashes = [_hash_id(key, user_id) for user_id in normalized_ids]
        values = {"market": market, "key_id": key_id, "hashes": hashes}
        connection.execute(load_sql("erase/add_hashes"), values)
        return _remove_users(connection, market, select_ids, known_ids=sorted(normalized_ids))


def apply_erasures(connection: Connection, market: str) -> dict[str, int]:
    """Remove the rows of all users erased from `market`. Return the row counts by table."""
    return _remove_users(connection, market, read_erased_users(connection, market).select_ids)


def _remove_users(
    connection: Connection, market: str, select_ids: IdFilter, known_ids: Sequence[str] = ()
) -> dict[str, int]:
    """With `known_ids`, only unnormalized ids are passed to `select_ids`; without, every id is."""
    values = {"market": market, "everywhere": market == ALL_MARKETS}
    parts = connection.execute(load_sql("erase/staged_parts"), values).mappings().all()
    staged_count = sum(
        _erase_from_staged_part(connection, dict(part), select_ids) for part in parts
    )
    row_counts = {"geoab.staging": staged_count}
    tables = connection.scalars(load_sql("erase/tables"), {"inputs": list(INPUTS)}).all()
    for table in sorted(tables, key=lambda table: table == _SITE_VISITS_TABLE):
        template_variables = {"table": table, "id_columns": _list_id_columns(table)}
        pattern = {"pattern": UNNORMALIZED_PATTERN if known_ids else ""}
        stored_ids = connection.scalars(
            load_sql("erase/stored_ids", **template_variables), values | pattern
        )
        ids = [*known_ids, *select_ids(stored_ids)]
        if table == _SITE_VISITS_TABLE:
            # `geoab serve` cannot see an uncommitted erasure. Lock last, to block it briefly.
            connection.execute(text(f"lock table {table} in share row exclusive mode"))
        remove_statement = load_sql(
            "erase/remove", **template_variables, keep_rows=table in _ANONYMIZED_TABLES
        )
        row_counts[table] = connection.execute(remove_statement, values | {"ids": ids}).rowcount
    return {table: row_count for table, row_count in sorted(row_counts.items()) if row_count}


def _erase_from_staged_part(
    connection: Connection, part: dict[str, object], select_ids: IdFilter
) -> int:
    """Rewrite a staged part without the users, so its run can continue. Return their row count."""
    where_clause = "where (extraction_id, name, part) = (:extraction_id, :name, :part)"
    content = connection.scalar(text(f"select content from geoab.staging {where_clause}"), part)
    if content is None:  # expired since it was listed
        return 0
    ids = pd.read_parquet(io.BytesIO(content), columns=["user_id"])["user_id"]
    is_erased = ids.isin(select_ids(ids.dropna().unique().tolist()))
    if is_erased.any():
        remaining_rows = pd.read_parquet(io.BytesIO(content))[~is_erased]
        rewritten = {"content": remaining_rows.to_parquet(index=False, compression="zstd")}
        update = text(f"update geoab.staging set content = :content {where_clause}")
        connection.execute(update, part | rewritten)
    return int(is_erased.sum())


def _list_id_columns(table: str) -> list[str]:
    """Return the columns whose first non-null value identifies a row's user."""
    return list(filter(None, ["user_id", _FALLBACK_ID_COLUMNS.get(table)]))


def _hash_id(key: bytes, user_id: str) -> bytes:
    return hashlib.sha256(key + hashlib.sha256(user_id.encode()).digest()).digest()
