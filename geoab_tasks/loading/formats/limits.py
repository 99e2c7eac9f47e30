"""Size limits of one load, which holds the file in memory."""

from geoab_tasks.errors import DataError

MAX_ROWS = 30_000_000
MAX_COLUMNS = 1_000
MAX_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 200 * 2**20


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise a DataError if `count` exceeds `limit`. `unit` is a plural noun, such as "rows"."""
    if count > limit:
        raise DataError(
            f"The file exceeds the limit of {limit:,} {unit} per load. "
            "Load it in parts, or configure its source warehouse in geoab.toml."
        )
