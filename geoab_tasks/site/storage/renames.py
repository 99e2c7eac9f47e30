"""Finds the slots that were renamed between layout versions, so that they keep their data."""

from collections.abc import Iterable

from sqlalchemy import Connection, text

from geoab_tasks.site.bandit.layout import SiteLayout

_SLOTS_QUERY = text(
    "select version, layout -> 'slots' from geoab.site_layouts "
    "where market = :market and version = any(:versions)"
)


def read_renames(
    connection: Connection, market: str, versions: Iterable[int], layout: SiteLayout
) -> dict[int, dict[str, str]]:
    """Map each version's former slot names to those in `layout` with that kind and selector."""
    names = {(slot.kind, slot.selector): slot.name for slot in layout.slots}
    rows = connection.execute(_SLOTS_QUERY, {"market": market, "versions": list(versions)})
    renames = {}
    for version, slots in rows:
        new_names = set(layout.choices) - {slot["name"] for slot in slots}
        pairs = ((slot["name"], names.get((slot["kind"], slot["selector"]))) for slot in slots)
        renames[version] = {
            old: new for old, new in pairs if new in new_names and old not in layout.choices
        }
    return renames
