"""Parses time zones in a header, in a column or after a time of day."""

import re
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from geoab_tasks.errors import DataError
from geoab_tasks.loading.headers import normalize_header, split_words

OFFSET_PATTERN = r"(?:utc|gmt) ?[-+]\d\d?(?::?\d\d)?|[-+]\d\d(?::?\d\d)?"
# The abbreviations of these zones take precedence over those of the default zone.
_REFERENCE_ZONES = (
    *("America/Los_Angeles", "America/Denver", "America/Chicago", "America/New_York"),
    *("America/Anchorage", "Pacific/Honolulu", "Europe/London", "Europe/Berlin"),
    *("Europe/Helsinki", "Europe/Moscow", "Asia/Tokyo", "Asia/Seoul", "Asia/Hong_Kong"),
    *("Australia/Sydney", "Australia/Adelaide", "Australia/Perth", "Pacific/Auckland"),
)
_US_ZONES = {
    "pacific": "America/Los_Angeles",
    "mountain": "America/Denver",
    "central": "America/Chicago",
    "eastern": "America/New_York",
    "atlantic": "America/Halifax",
    "alaska": "America/Anchorage",
    "arizona": "America/Phoenix",
    "hawaii": "Pacific/Honolulu",
}
_US_INITIALS = {"pt": "pacific", "mt": "mountain", "ct": "central", "et": "eastern"}
_AMBIGUOUS_ABBREVIATIONS = ("ast", "cst", "ist")


def validate_zone(name: str) -> str:
    """Return `name` if it is an IANA time zone; otherwise raise a DataError."""
    try:
        return ZoneInfo(name).key
    except (KeyError, OSError, ValueError):
        raise DataError(
            f"timezone {name!r} is not an IANA time zone, such as Europe/Helsinki or UTC."
        ) from None


@cache
def _build_abbreviation_index(default_zone: str) -> dict[str, tuple[str, timedelta | None]]:
    """Map each lower-case abbreviation to its zone and its offset from UTC."""

    def index_abbreviations(zone: str) -> dict[str, tuple[str, timedelta | None]]:
        times = (datetime(2025, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
        return {str(time.tzname()).lower(): (zone, time.utcoffset()) for time in times}

    reference_abbreviations = {
        key: value for zone in _REFERENCE_ZONES for key, value in index_abbreviations(zone).items()
    }
    if not default_zone.startswith(("America/", "US/", "Canada/")):
        del reference_abbreviations["cst"]  # Also China Standard Time.
    utc = dict.fromkeys(("z", "utc", "gmt"), ("UTC", timedelta()))
    return index_abbreviations(default_zone) | reference_abbreviations | utc


def parse_offset(suffix: str, default_zone: str) -> timedelta | None:
    """Return the offset that follows a time, such as +02:00, GMT-8 or PST; None if unknown."""
    if match := re.search(r"([-+])(\d\d?):?(\d\d)?$", suffix):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return -offset if match[1] == "-" else offset
    return _build_abbreviation_index(default_zone).get(suffix.lower(), (None, None))[1]


def parse_zone(text: str, default_zone: str) -> str | None:
    """Return the zone or the fixed offset that all of `text` names, or None."""
    key = text.strip().lower()
    if re.fullmatch(OFFSET_PATTERN, key):
        minutes = int((parse_offset(key, default_zone) or timedelta()).total_seconds()) // 60
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    if key in (abbreviations := _build_abbreviation_index(default_zone)):
        return abbreviations[key][0]
    us_name = re.sub(r"( standard| daylight)? time( \((us & )?canada\))?$", "", key)
    return _US_ZONES.get(_US_INITIALS.get(key, us_name)) or _index_zones().get(
        normalize_header(key)
    )


@cache
def _index_zones() -> dict[str, str]:
    """Index the IANA zones by their full name and by their city."""
    zones = sorted(zone for zone in available_timezones() if "/" in zone and "Etc/" not in zone)
    names = ((name, zone) for zone in zones for name in (zone, zone.rpartition("/")[2]))
    return {normalize_header(name): zone for name, zone in names} | {"etcutc": "UTC"}


def find_header_zone(header: str, default_zone: str, has_zone_option: bool) -> str | None:
    """Return the zone in a header such as `Created (UTC)` or `paid_at_pst`, or None.

    Raises DataError for an ambiguous abbreviation, unless `has_zone_option`.
    """
    words = split_words(header)
    candidates = [
        *re.findall(r"(?i)(?:utc|gmt) ?[-+]\d\d?(?::?\d\d)?", header),
        *re.findall(r"[(\[](.+)[)\]]", header),
        *(word for word in words if word in ("utc", "gmt")),
        *(word for word in words[1:][-1:] if word in _build_abbreviation_index(default_zone)),
    ]
    for candidate in candidates:
        if zone := parse_zone(candidate, default_zone):
            return zone
    if words[-1] in _AMBIGUOUS_ABBREVIATIONS and not has_zone_option:
        raise DataError(
            f"Column {header!r} names an ambiguous time zone. Set the zone, "
            "such as --timezone Asia/Kolkata"
        )
    return None
