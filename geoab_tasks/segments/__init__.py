"""Customer segments and value from bookings.

The public names are imported on first access, so that a task imports DuckDB or scikit-learn only
if it uses them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geoab_tasks.segments.api import (
        Model,
        NoStructureWarning,
        OutlierWarning,
        Segmentation,
        fit_segments,
    )
    from geoab_tasks.segments.features.johnson_transformer import JohnsonTransformer
    from geoab_tasks.segments.value_api import predict_value

__all__ = [
    "JohnsonTransformer",
    "Model",
    "NoStructureWarning",
    "OutlierWarning",
    "Segmentation",
    "fit_segments",
    "predict_value",
]
_MODULE_NAMES = {"JohnsonTransformer": "features.johnson_transformer", "predict_value": "value_api"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = _MODULE_NAMES.get(name, "api")
    return getattr(import_module(f"{__name__}.{module_name}"), name)
