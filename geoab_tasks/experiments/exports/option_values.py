"""Values of the options of `geoab export`. `geoab --help` imports this, so it needs no library."""

from typing import Literal

DEFAULT_RADIUS_KM = 20

SplitFormat = Literal["csv", "geojson", "google", "meta"]
LocationType = Literal["town", "area"]
CalibrationFormat = Literal["plain", "meridian", "pymc-marketing", "robyn"]
ModelPeriod = Literal["day", "week"]
