"""Decides which further columns of a locations file are groupings, such as states."""

import pandas as pd

from geoab_tasks.config.inputs import REGION_ID_SUFFIXES
from geoab_tasks.loading.headers import has_word, to_snake_case
from geoab_tasks.loading.locations.geography import get_header_level
from geoab_tasks.loading.parsing.numbers import is_numeric_text

_AREA_WORDS = r"post(al)?(code)?|zip(code)?|plz|cep|area|district|zone|market|cluster|group"
_STAFF_WORDS = r"manager|director|supervisor|owner|rep|contact"  # As in `Region manager`.
_MEASURE_WORDS = r"size|km|sq(m|ft|km)?|m|population|count|floor|sales"


def get_grouping_exclusion_reason(
    header: str, distinct_values: pd.Series, location_count: int
) -> str | None:
    """Return why the column is not a grouping, or None if it is one or has one's region ids."""
    if to_snake_case(header).endswith(REGION_ID_SUFFIXES):
        return None
    if has_word(header, _STAFF_WORDS):
        return "personal data"
    is_area = bool(get_header_level(header)) or has_word(header, _AREA_WORDS)
    if is_numeric_text(distinct_values).all():
        are_codes = distinct_values.str.fullmatch(r"\d+(\.0)?").all()
        is_coded_area = is_area and are_codes and not has_word(header, _MEASURE_WORDS)
        return None if is_coded_area else "numbers, not groupings"
    if not is_area and len(distinct_values) == location_count:
        return "another value for each location"
    return None
