"""Checks a launch against the groups, such as states, in which its media is bought."""

import datetime as dt

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.locations import index_groups
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.geo.design.groups import list_group_members


def require_whole_groups(experiment: Experiment, locations: pd.DataFrame) -> None:
    """Raise DataError unless each group's members in the split share an arm, a cell and a start."""
    group_by = experiment.split.group_by
    if group_by is None:
        return
    rows = experiment.split.to_frame().query("arm != 'excluded'").set_index("location_id")
    rows = rows.assign(
        group=index_groups(locations, group_by), start=rows.index.map(experiment.get_start)
    )
    alternative = "or set --group-by to location_id if the media is bought by location"
    if len(ungrouped_ids := rows.index[rows["group"].isna()]):
        raise DataError(
            f"These locations have no {group_by}: {format_list(ungrouped_ids)}. Load their "
            f"{group_by}, leave them out, {alternative}."
        )
    for column in "arm", "cell", "start":
        counts = rows.groupby("group")[column].nunique()
        if len(split_groups := counts.index[counts > 1]):
            examples = rows[rows["group"] == split_groups[0]].drop_duplicates(column)[column]
            raise DataError(
                f"The split divides these groups of {group_by}: {format_list(split_groups)}. In "
                f"{split_groups[0]}, {examples.index[0]} has the {column} {examples.iloc[0]} and "
                f"{examples.index[1]} has {examples.iloc[1]}. Give each group one {column}, "
                f"{alternative}."
            )


def find_exposed_starts(experiment: Experiment, locations: pd.DataFrame) -> dict[str, dt.date]:
    """Return `Experiment.exposed_starts`."""
    if experiment.split.group_by is None:
        return {}
    groups = index_groups(locations, experiment.split.group_by)
    return {
        location_id: start
        for start, wave in experiment.waves.items()
        for location_id in sorted(set(list_group_members(groups, wave)) - set(wave))
    }
