"""The base class and field types of all settings."""

from typing import Annotated
from zoneinfo import ZoneInfo

from croniter import croniter
from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Settings(BaseModel):
    """Immutable, and rejects unknown keys. Field docstrings generate docs/configuration.md."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )


# Postgres's AT TIME ZONE reads these names as abbreviations: fixed offsets without summer time,
# which timezone_abbreviations can redefine. The values are their links in the IANA database.
_CANONICAL_ZONES = {
    "CET": "Europe/Brussels",
    "EET": "Europe/Athens",
    "EST": "America/Panama",
    "HST": "Pacific/Honolulu",
    "MET": "Europe/Brussels",
    "MST": "America/Phoenix",
    "WET": "Europe/Lisbon",
}


def _validate_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone name such as 'Europe/Helsinki'") from None
    return _CANONICAL_ZONES.get(name, name)


def _validate_cron(expression: str) -> str:
    try:
        croniter(expression).get_next()  # also rejects a nonexistent date, such as 31 February
    except ValueError:
        raise ValueError(f"{expression!r} is not a cron expression such as '0 3 * * 1'") from None
    return expression


TimeZone = Annotated[str, AfterValidator(_validate_timezone)]
Cron = Annotated[str, AfterValidator(_validate_cron)]
Share = Annotated[float, Field(ge=0, le=1)]
