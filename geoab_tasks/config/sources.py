"""The mapping of a market's input to a warehouse table or query."""

from typing import Literal, Self

from pydantic import model_validator

from geoab_tasks.config.base import Settings, TimeZone


class Source(Settings):
    table: str | None = None
    """A table or view, as `name` or `schema.name`; or Parquet files, as `orders/*.parquet`."""
    query: str | None = None
    """A SELECT in the warehouse's own dialect, instead of `table`."""
    columns: dict[str, str] = {}
    """A map from geoab's column names to the source's. An unlisted column has geoab's name."""
    extra_columns: tuple[str, ...] = ()
    """The groupings of locations, the categories of bookings, or the features of visits."""
    period: Literal["day", "week", "week-ending"] = "day"
    """What a row of `daily_orders` or `spend` covers: a `day`, the `week` that begins on its date,
    or with `week-ending` the week that ends on it."""
    timezone: TimeZone | None = None
    """The time zone of timestamp columns that have none. Required if there are any."""

    @model_validator(mode="after")
    def _validate_table_or_query(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("set exactly one of `table` and `query`")
        return self
