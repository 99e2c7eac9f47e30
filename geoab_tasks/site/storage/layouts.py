"""The versioned layouts in geoab.site_layouts."""

import datetime as dt
from dataclasses import dataclass

from sqlalchemy import Connection

from geoab_tasks.errors import GeoabError
from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.warehouse.statements import load_sql


@dataclass(frozen=True)
class SavedLayout:
    version: int  # 0 before the first save
    layout: SiteLayout


@dataclass(frozen=True)
class LayoutVersion(SavedLayout):
    saved_at: dt.datetime
    saved_by: str


class EditConflictError(GeoabError):
    """The layout version that a save replaces is no longer the latest."""


def read_layout(
    connection: Connection, market: str, *, served_before: dt.datetime | None = None
) -> SavedLayout:
    """Return the latest layout or, with `served_before`, the latest earlier one that has slots."""
    parameters = {"market": market, "before": served_before}
    row = connection.execute(load_sql("site/layout"), parameters).one_or_none()
    if row is None:
        return SavedLayout(0, SiteLayout())
    return SavedLayout(row.version, SiteLayout.model_validate(row.layout))


def read_versions(
    connection: Connection, market: str, *, limit: int, before: int | None = None
) -> list[LayoutVersion]:
    """Return the latest `limit` versions, newest first. With `before`, only lower versions."""
    parameters = {"market": market, "before": before, "limit": limit}
    return [
        LayoutVersion(
            row.version, SiteLayout.model_validate(row.layout), row.saved_at, row.saved_by
        )
        for row in connection.execute(load_sql("site/layout_versions"), parameters)
    ]


def save_layout(
    connection: Connection,
    market: str,
    layout: SiteLayout,
    *,
    replaces: int,
    saved_by: str,
    saved_at: dt.datetime | None = None,
) -> int:
    """Store `layout` as the next version, and return that version. `saved_at` defaults to now.

    Raise EditConflictError unless `replaces` is the latest version. A repeat of the latest save
    stores nothing and succeeds, so a client may retry after a lost response.
    """
    parameters = {
        "market": market,
        "replaces": replaces,
        "saved_at": saved_at,
        "saved_by": saved_by,
        "layout": layout.model_dump_json(),
    }
    if not connection.execute(load_sql("site/save_layout"), parameters).rowcount:
        latest = read_versions(connection, market, limit=1)
        if (replaces + 1, saved_by, layout) not in [
            (saved.version, saved.saved_by, saved.layout) for saved in latest
        ]:
            raise EditConflictError(f"The save replaces version {replaces}, not the latest.")
    return replaces + 1
