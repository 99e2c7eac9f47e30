"""Screening: separates missing data, closures and incidents from noise and from the effect."""

from geoab_tasks.geo.data.screening.findings import CORRECTION_CODES, Finding
from geoab_tasks.geo.data.screening.stage import Screening, screen_timeline

__all__ = ["CORRECTION_CODES", "Finding", "Screening", "screen_timeline"]
