"""Loads files and frames into the embedded warehouse's `source` schema."""

from geoab_tasks.loading.options import LoadOptions
from geoab_tasks.loading.rows import Rows, read_rows
from geoab_tasks.loading.storage.loader import Loaded, load

__all__ = ["LoadOptions", "Loaded", "Rows", "load", "read_rows"]
