"""Reads an arms file or a starts file, whose rows are locations or the groups of a grouping."""

import datetime as dt
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.user_files import read_all_columns
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.locations import index_groups, list_groupings
from geoab_tasks.geo.data.split import Split
from geoab_tasks.loading.headers import find_column, has_only_words, has_word
from geoab_tasks.loading.parsing.dates import are_dates

ARMS = ("test", "control", "excluded")
_HEADERS_BY_COLUMN = {"arm": ["arm"], "cell": ["cell"], "start": ["start", "start_date"]}
# Words of a header that sets a location's timing, which must never be ignored.
_WAVE_WORDS = "waves?|phase|cohort|stage|batch|rollout"
_TIMING_WORDS = "starts?|begins?|launch|live|from|ends?|stop|until|date|days?|weeks?|duration|delay"
_FILLER_WORDS = "first|last|go|of|on|at|in|id|no|number|offset|test|treatment|campaign|planned"


@dataclass(frozen=True)
class Arms:
    split: Split  # with `group_by` if the file lists groups
    starts: dict[str, dt.date] = field(default_factory=dict)  # of the test locations that have one
    notes: tuple[str, ...] = ()


def read_arms(path: Path, locations: pd.DataFrame, group_by: str | None = None) -> Arms:
    """Read arm, and optionally cell and start. Raise DataError, with row numbers, if invalid.

    `locations` has the groupings. `group_by` is the key of a file that has several of them.
    """
    rows, grouping, notes = _read_rows(path, "arm", locations, group_by)
    _reject_rows(path, ~rows["arm"].isin(ARMS), "have an arm other than test, control or excluded")
    test_rows = rows[rows["arm"] == "test"]
    cells = pd.to_numeric(test_rows["cell"], errors="coerce")
    if test_rows["cell"].isna().all():
        cells = cells.fillna(1)
    cell_numbers = range(1, cells.nunique() + 1)
    _reject_rows(path, ~cells.isin(cell_numbers), "need a cell; cells are numbered 1, 2 and so on")
    split = Split.from_locations(
        test=[test_rows.loc[cells == number, "location_id"] for number in cell_numbers],
        control=rows.loc[rows["arm"] == "control", "location_id"],
    )
    if conflicts := set(rows.loc[rows["arm"] == "excluded", "location_id"]) & set(split.locations):
        raise DataError(
            f"{path.name} both excludes these and puts them in an arm: {format_list(conflicts)}."
        )
    return Arms(replace(split, group_by=grouping), _parse_starts(path, rows, split), notes)


def read_starts(
    path: Path, split: Split, locations: pd.DataFrame, group_by: str | None = None
) -> Arms:
    """Read the starts of a design's test locations. An arm or a cell must be the design's."""
    rows, grouping, notes = _read_rows(path, "start", locations, group_by or split.group_by)
    if grouping:  # the design may have excluded some of a group's members
        is_used = rows["location_id"].isin(split.locations)
        rows = rows[is_used | ~is_used.groupby(level=0).transform("any")]
    designed = split.to_frame().set_index("location_id").astype({"cell": "str"})
    for column in "arm", "cell":
        expected = rows["location_id"].map(designed[column]).fillna("excluded")
        is_different = rows[column].notna() & (rows[column] != expected)
        _reject_rows(path, is_different, f"differ from the design in {column}")
    split = replace(split, group_by=split.group_by or grouping)
    return Arms(split, _parse_starts(path, rows, split), notes)


def _read_rows(
    path: Path, required: str, locations: pd.DataFrame, group_by: str | None
) -> tuple[pd.DataFrame, str | None, tuple[str, ...]]:
    """Return one row per location, indexed by row number; the key's grouping; and the notes."""
    groupings = list_groupings(locations)
    table = read_all_columns(path, ["location_id", required, *groupings])
    header = list(table.columns)
    key = _choose_key(path, header, groupings, group_by)
    indices = {}
    for column, names in ({"location_id": [key]} | _HEADERS_BY_COLUMN).items():
        matches = [index for name in names if (index := find_column(header, name)) is not None]
        if matches:
            indices[column] = matches[0]
        elif column == required:
            raise _build_missing_column_error(path, column, header)
    rows = table.iloc[:, list(indices.values())].set_axis(list(indices), axis=1)
    rows = (
        rows.reindex(columns=["location_id", *_HEADERS_BY_COLUMN]).astype("str").dropna(how="all")
    )
    unused = table.iloc[:, [index not in indices.values() for index in range(len(header))]]
    notes = _check_unused_columns(path, unused, has_starts=rows["start"].notna().any())
    _reject_rows(path, rows["location_id"].isna(), f"have no {key}")
    rows["arm"] = rows["arm"].str.lower().replace("treatment", "test")
    if key == "location_id":
        return rows, None, notes
    return _expand_groups(path, rows, index_groups(locations, key), key), key, notes


def _choose_key(
    path: Path, header: list[str], groupings: tuple[str, ...], group_by: str | None
) -> str:
    candidates = ["location_id", *groupings]
    keys = [name for name in candidates if find_column(header, name) is not None]
    if not keys:
        raise _build_missing_column_error(path, " or ".join(candidates), header)
    if keys[0] == "location_id" or len(keys) == 1:
        return keys[0]
    if group_by is None or group_by not in keys:
        raise DataError(
            f"{path.name} has the groupings {format_list(keys)}. Name the one that its rows list "
            "with --group-by."
        )
    return group_by


def _expand_groups(path: Path, rows: pd.DataFrame, groups: pd.Series, key: str) -> pd.DataFrame:
    members = groups.index.to_series().groupby(groups.str.casefold()).agg(list)
    location_ids = rows["location_id"].str.casefold().map(members)
    known = format_list(groups.dropna().unique())
    _reject_rows(path, location_ids.isna(), f"have a {key} that no location has ({known})")
    return rows.assign(location_id=location_ids).explode("location_id")


def _check_unused_columns(path: Path, unused: pd.DataFrame, *, has_starts: bool) -> tuple[str, ...]:
    """Raise DataError for a column about timing, and return a note that names any others."""
    unused = unused.dropna(axis=1, how="all")
    words = _TIMING_WORDS if has_starts else f"{_TIMING_WORDS}|{_WAVE_WORDS}"
    for name, column in unused.items():
        texts = column[pd.to_numeric(column, errors="coerce").isna()].dropna()
        all_words = f"{_TIMING_WORDS}|{_WAVE_WORDS}|{_FILLER_WORDS}"
        is_timing = has_word(name, words) and has_only_words(name, all_words)
        if is_timing or (len(texts) and are_dates(texts)):
            raise DataError(
                f"{path.name} has the column {name!r}, which would be ignored. Put each test "
                "location's first day in a column named start, and set the common end with --days. "
                "If the column is not part of the plan, remove it."
            )
    names = format_list(map(repr, unused.columns), 20, keep_order=True)
    return (f"These columns of {path.name} are not used: {names}.",) if names else ()


def _parse_starts(path: Path, rows: pd.DataFrame, split: Split) -> dict[str, dt.date]:
    rows = rows.dropna(subset="start")
    is_untreated = ~rows["location_id"].isin(split.test_locations)
    _reject_rows(path, is_untreated, "have a start, which must be blank outside the test arm")
    # Only ISO 8601: a few dates seldom show whether the day or the month comes first.
    texts = rows["start"].str.replace(r"[ T]00:00[0:.]*$", "", regex=True)
    dates = pd.to_datetime(texts, format="%Y-%m-%d", errors="coerce")
    _reject_rows(path, dates.isna(), "have a start that is not a date such as 2026-10-12")
    start_counts = dates.groupby(rows["location_id"].to_numpy()).transform("nunique")
    _reject_rows(path, start_counts > 1, "give one location several starts")
    return dict(zip(rows["location_id"], dates.dt.date, strict=True))


def _build_missing_column_error(path: Path, name: str, header: list[str]) -> DataError:
    return DataError(
        f"{path.name} has no column named {name}. Its columns are {format_list(header, 20)}."
    )


def _reject_rows(path: Path, is_invalid: pd.Series, description: str) -> None:
    if is_invalid.any():
        row_numbers = format_list(is_invalid.index[is_invalid].unique(), keep_order=True)
        raise DataError(f"In {path.name}, these rows {description}: {row_numbers}.")
