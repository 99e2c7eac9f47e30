"""Every location's arm in every design of a run: the report's list, and its CSV."""

import base64
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from geoab_tasks.geo.design.results import DesignResults
from geoab_tasks.geo.reporting.summary import label_arms, sort_by_arm
from geoab_tasks.output import encode_csv


@dataclass(frozen=True, eq=False)
class LocationList:
    # name, location_id, group_name, daily_orders and reason, and each design's arm labels by its id
    rows: pd.DataFrame
    csv_url: str  # a data URL, so that a saved report still has the file


def build_location_list(results: DesignResults) -> LocationList:
    """List the recommended design's test locations first, and each arm by descending orders."""
    frames = {
        design.split.design_id: results.build_location_frame(design).set_index("location_id")
        for design in results.designs
    }
    recommended = sort_by_arm(frames[results.recommended.split.design_id])
    frames = {design_id: frame.reindex(recommended.index) for design_id, frame in frames.items()}
    reasons = pd.DataFrame({design_id: frame["reason"] for design_id, frame in frames.items()})
    rows = recommended[["name", "group_name", "daily_orders"]].assign(
        reason=[_describe_reasons(record) for record in reasons.to_dict("records")],
        **{design_id: label_arms(frame) for design_id, frame in frames.items()},
    )
    content = base64.b64encode(encode_csv(_build_csv_rows(frames))).decode()
    return LocationList(rows.reset_index(), f"data:text/csv;charset=utf-8;base64,{content}")


def _describe_reasons(reasons_by_design: dict[str, object]) -> str:
    """State each reason once. Name its designs only if the designs give different reasons."""
    design_ids_by_reason = defaultdict(list)
    for design_id, reason in reasons_by_design.items():
        if isinstance(reason, str):
            design_ids_by_reason[reason].append(design_id)
    if len(design_ids_by_reason) == 1:
        return next(iter(design_ids_by_reason))
    return "; ".join(
        f"{reason} ({', '.join(design_ids)})" for reason, design_ids in design_ids_by_reason.items()
    )


def _build_csv_rows(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`frames` has each design's locations, the recommended design first."""
    recommended = next(iter(frames.values()))
    rows = recommended[["name", "latitude", "longitude", "group_name", "region_name"]]
    rows = rows.dropna(axis="columns", how="all").assign(
        daily_orders=recommended["daily_orders"].round(2)
    )
    for design_id, frame in frames.items():
        has_cells = frame["cell"].max() > 1
        for column in ("arm", "cell", "reason") if has_cells else ("arm", "reason"):
            rows[f"{column}_{design_id}"] = frame[column]
    return rows.reset_index()
