"""The directories of geoab's DAG and SQL files."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel bundles both directories inside the package. A checkout has them next to it.
_BUNDLED_DIRECTORY = _PACKAGE_DIRECTORY / "bundled"
_ROOT_DIRECTORY = _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent

DAGS_DIRECTORY = _ROOT_DIRECTORY / "dags"
SQL_DIRECTORY = _ROOT_DIRECTORY / "sql"
