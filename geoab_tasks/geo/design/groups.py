"""The groups, such as states, in which media is bought. Every member of a test group is treated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats, Ints, Mask
from geoab_tasks.geo.data.locations import select_points
from geoab_tasks.geo.design.options import DesignOptions


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups that have a usable location, numbered from 0 in order of name."""

    labels: Ints  # (usable locations,)
    # Of every member with coordinates. An excluded member receives its group's ads too.
    member_points: Floats  # (members, 3)
    member_labels: Ints  # (members,)

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def expand_mask(self, is_selected: Mask) -> Mask:
        """(usable locations,): whether each location's group has one in `is_selected`."""
        return np.isin(self.labels, self.labels[is_selected])

    def select_member_points(self, is_selected: Mask) -> Floats:
        """Return the points of all members of the groups that have a location in `is_selected`."""
        return self.member_points[np.isin(self.member_labels, self.labels[is_selected])]


def build_groups(
    group_names: pd.Series,
    indexed_locations: pd.DataFrame,
    usable_ids: Sequence[str],
    options: DesignOptions,
) -> Groups:
    """`group_names` is from `index_groups`. Raise DataError if the groups cannot fill the arms."""
    labels, names = pd.factorize(group_names[list(usable_ids)], sort=True)
    if len(names) <= options.cells:
        raise DataError(
            f"A split needs {options.cells + 1} groups with a usable location, and group_by = "
            f"{options.group_by!r} gives {len(names)}. Choose a finer grouping."
        )
    test_names, control_names = (
        set(group_names[list(ids)]) for ids in (options.force_test, options.force_control)
    )
    if conflicts := test_names & control_names:
        raise DataError(
            f"The {options.group_by} {min(conflicts)} has locations of both force_test and "
            "force_control, but group_by keeps it in one arm. Remove those of one option."
        )
    members = group_names[indexed_locations.dropna().index]
    members = members[members.isin(names)]
    points = select_points(indexed_locations, members.index)
    return Groups(labels, points, names.get_indexer(members))


def list_group_members(group_names: pd.Series, location_ids: Iterable[str]) -> tuple[str, ...]:
    """Return `location_ids` and every other location in one of their groups, sorted."""
    ids = set(location_ids)
    names = group_names[group_names.index.isin(ids)].dropna()
    return tuple(sorted(ids.union(group_names.index[group_names.isin(names)])))
