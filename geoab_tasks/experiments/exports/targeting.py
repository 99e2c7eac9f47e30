"""The locations that a campaign must target, and those that it must exclude."""

import datetime as dt
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.config import Market
from geoab_tasks.errors import DataError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.designs import read_design
from geoab_tasks.experiments.exports.groups import PLATFORM_ID_COLUMNS, collapse_groups
from geoab_tasks.geo.pipeline.extraction import read_locations
from geoab_tasks.warehouse.databases import Warehouse
from geoab_tasks.warehouse.sources import open_sources


@dataclass(frozen=True, eq=False)
class Wave:
    """A campaign's whole targeting from `start` on, so the earlier waves are in it too."""

    start: dt.date | None  # None if the test has one start
    is_treated: pd.Series

    def add_start(self, path: Path) -> Path:
        return path.with_stem(f"{path.stem}-{self.start}") if self.start else path


@dataclass(frozen=True, eq=False)
class Targeting:
    name: str
    # location_id, name, latitude, longitude, arm, cell, start_date and optionally google_id and
    # meta_id. With `group_by`, `add_platform_ids` makes each row a group.
    locations: pd.DataFrame
    is_go_dark: bool = False  # the ads are to stop in the test group, not to start
    group_by: str | None = None
    wave_starts: tuple[dt.date, ...] = ()  # of a roll-out, without those that a stop forestalled

    @property
    def row_noun(self) -> str:
        return "group" if self.group_by else "location"

    @property
    def cell_count(self) -> int:
        return int(self.locations["cell"].max())

    @property
    def has_coordinates(self) -> bool:
        return bool(self.locations[["latitude", "longitude"]].notna().all(axis=1).any())

    def get_id_column(self, platform: str) -> str:
        """Return the name, in the market's locations, of the column with the rows' ids."""
        return f"{self.group_by}_{platform}_id" if self.group_by else f"{platform}_id"

    def mask_cell(self, cell: int | None) -> pd.Series:
        """Return whether each location is in `cell`, which may be None if there is only one."""
        cell_count = self.cell_count
        if cell is None and cell_count > 1:
            raise DataError(
                f"{self.name} has {cell_count} test cells, each for its own campaign. Set --cell."
            )
        if cell is not None and not 1 <= cell <= cell_count:
            raise DataError(f"{self.name} has no cell {cell}; its last is {cell_count}.")
        return self.locations["cell"].isin([cell or 1]).astype(bool)

    def list_waves(self, cell: int | None) -> list[Wave]:
        """Return the waves of `cell` in ascending order; one, unless the test is a roll-out."""
        is_in_cell = self.mask_cell(cell)
        if not self.wave_starts:
            return [Wave(None, is_in_cell)]
        starts = pd.to_datetime(self.locations["start_date"]).where(is_in_cell)
        waves = [
            Wave(start, starts <= pd.Timestamp(start))
            for start in self.wave_starts
            if (starts == pd.Timestamp(start)).any()
        ]
        if not waves:
            raise DataError(f"{self.name} was stopped before cell {cell} started.")
        return waves


def require_coordinates(targeting: Targeting, export_name: str) -> None:
    if not targeting.has_coordinates:
        raise DataError(
            f"The {export_name} export needs coordinates, and the locations of {targeting.name} "
            "have none. The CSV file of the arms needs none (`geoab export csv`)."
        )


def read_experiment_targeting(store: Engine, market: str, name: str) -> Targeting:
    with store.connect() as connection:
        experiment = registry.read_experiment(connection, market, name)
        locations = registry.read_arm_locations(connection, market, name)
    if experiment.is_cancelled:
        raise DataError(f"{name} was cancelled, so no campaign should follow its split.")
    # The queried start_date is a timestamp, and the exports need a date.
    starts = locations["location_id"].map(experiment.get_start).where(locations["arm"] == "test")
    wave_starts = tuple(start for start in experiment.waves if start <= experiment.end)
    return Targeting(
        name,
        locations.assign(start_date=starts),
        is_go_dark=experiment.test_type == "go-dark",
        group_by=experiment.split.group_by,
        wave_starts=wave_starts if experiment.starts else (),
    )


def read_design_targeting(store: Engine, market: str, design_id: str) -> Targeting:
    with store.connect() as connection:
        split = read_design(connection, market, design_id).split
        locations = registry.read_arm_locations(connection, market, design_id, of_design=True)
    return Targeting(design_id, locations, group_by=split.group_by)


def add_platform_ids(
    targeting: Targeting, market: Market, *, store: Engine, warehouse: Warehouse
) -> Targeting:
    """Add the current platform ids. They are not frozen, so they can be corrected."""
    with open_sources(market, store=store, warehouse=warehouse) as sources:
        if sources.find("locations") is None:
            raise DataError(
                f"The market {market.name} has no locations, so it has no coordinates or platform "
                f"ids. Load them (`geoab load locations FILE --market {market.name}`), or use the "
                "CSV file of the arms (`geoab export csv`)."
            )
        locations = read_locations(sources, pd.DataFrame()).drop_duplicates("location_id")
    if targeting.group_by:
        groups = collapse_groups(targeting.locations, locations, targeting.group_by)
        return replace(targeting, locations=groups)
    ids = locations[["location_id", *PLATFORM_ID_COLUMNS]].astype("str").replace("", None)
    rows = targeting.locations.merge(ids, how="left")
    if targeting.is_go_dark:
        # The ads must continue outside the arms too, so exports stay clear of those locations.
        others = locations[~locations["location_id"].isin(rows["location_id"])]
        others = others[["location_id", "name", "latitude", "longitude"]].assign(arm="excluded")
        rows = pd.concat([rows, others.merge(ids)], ignore_index=True)
    return replace(targeting, locations=rows)


def describe_omitted(locations: pd.DataFrame, advice: str) -> list[str]:
    """Return a line for each location that has an `error`, after one with their count."""
    omitted = locations[locations["error"].notna()]
    if omitted.empty:
        return []
    title = f"Not targeted, but not excluded either: {len(omitted):,} locations. {advice}"
    return [title, *_list_errors(omitted)]


def require_all_treated(locations: pd.DataFrame, is_treated: pd.Series, advice: str) -> None:
    """Raise DataError if a test location has an `error`: the readout counts it as treated."""
    missing = locations[locations["error"].notna() & is_treated]
    if len(missing):
        title = (
            f"Nothing was written: {len(missing):,} of the {is_treated.sum():,} test locations "
            f"cannot be in the file, and the readout counts all of them. {advice}"
        )
        raise DataError("\n".join([title, *_list_errors(missing)]))


def require_all_areas(areas: pd.DataFrame, advice: str) -> None:
    """Raise DataError if an area has an `error`, whether it is to be targeted or excluded."""
    missing = areas[areas["error"].notna()]
    if len(missing):
        title = (
            f"Nothing was written: {len(missing):,} of the {len(areas):,} areas have no usable "
            f"region id. {advice}"
        )
        raise DataError("\n".join([title, *_list_errors(missing)]))


def _list_errors(locations: pd.DataFrame) -> list[str]:
    return [
        f"  {row.arm} {row.location_id}{f' ({row.name})' * (row.name != row.location_id)}: "
        f"{row.error}"
        for row in locations.itertuples()
    ]
