"""Shows the errors of the functions that the CLI calls too."""

import re
from typing import Any

from geoab_tasks.errors import GeoabError
from geoab_tasks.experiments.registry import ConflictError
from geoab_tasks.orchestration.ui.dependencies import remove_cli_hints
from geoab_tasks.orchestration.ui.forms import Form

_OPTION_WITH_VALUE = re.compile(r"(--[a-z-]+)=([\d-]+)")


def record_error(form: Form[Any], error: GeoabError) -> int:
    """Add `error` to `form` without its CLI syntax, and return the response's status code."""
    form.add_error(_OPTION_WITH_VALUE.sub(r"\1 (\2)", remove_cli_hints(error)))
    return 409 if isinstance(error, ConflictError) else 422
