"""The rows that a run of the geo DAG publishes, and the designs, which a plan adds too."""

from dataclasses import asdict

import pandas as pd
from sqlalchemy import text

from geoab_tasks.geo.data.split import dump_split
from geoab_tasks.geo.design.results import DesignResults, join_locations
from geoab_tasks.geo.pipeline.artifacts import AVAILABILITY
from geoab_tasks.geo.pipeline.launched import add_design_origins
from geoab_tasks.runs.publish import Partition

_DESIGN_COLUMNS = ["design_id", "method", "mde", "is_testable", "reason"]


def build_run_tables(results: DesignResults) -> dict[str, pd.DataFrame]:
    """Return the rows that replace those of the same market and `as_of`."""

    def build_curves(attribute: str, columns: list[str]) -> pd.DataFrame:
        rows = [
            (design.split.design_id, *point)
            for design in results.designs
            for point in dict(getattr(design.assessment, attribute)).items()
        ]
        return pd.DataFrame(rows, columns=["design_id", *columns])

    assignments = results.build_location_frame(results.recommended)
    return {
        "geo_assignments": assignments.drop(columns="drift_km"),
        "geo_regions": results.build_region_frame(),
        "geo_splits": results.build_split_frame(),
        "geo_power_curves": build_curves("power_curve", ["lift", "power"]),
        "geo_durations": build_curves("mde_by_duration", ["duration_days", "mde"]),
        "geo_k_scores": results.kmeans.scores,
        "geo_search_scores": pd.DataFrame(map(asdict, results.search_scores), columns=["k", "mde"]),
    }


def build_design_frame(results: DesignResults) -> pd.DataFrame:
    """Return the `designs` of `add_designs`."""
    return results.build_split_frame().assign(split=[design.split for design in results.designs])


def add_designs(
    partition: Partition, designs: pd.DataFrame, location_summary: pd.DataFrame
) -> None:
    """Store each new design for launch. `designs` has _DESIGN_COLUMNS, and a Split in `split`."""
    add_design_origins(partition, designs["design_id"], partition.run.read_json(AVAILABILITY).start)
    # A published design keeps exactly its locations, even if the market has gained some.
    query = text("select design_id from geoab.geo_designs where market = :market")
    published_ids = partition.connection.scalars(query, partition.run.keys).all()
    designs = designs[~designs["design_id"].isin(published_ids)]
    if designs.empty:
        return
    splits = designs["split"]
    locations = pd.concat(join_locations(split, location_summary) for split in splits)
    partition.add_once("geo_designs", designs[_DESIGN_COLUMNS].assign(split=splits.map(dump_split)))
    partition.add_once("geo_design_locations", locations)
