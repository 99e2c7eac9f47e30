"""The defaults of a market's exports to ad platforms."""

from pydantic import Field

from geoab_tasks.config.base import Settings


class Exports(Settings):
    geotargets: str | None = Field(None, min_length=1)
    """The path of Google's geotargets CSV, absolute or relative to `GEOAB_HOME`. With it, the
    Google Ads export matches locations by name."""
    country: str | None = Field(None, pattern="^[A-Za-z]{2}$")
    """The market's two-letter country code, such as `FI`."""
