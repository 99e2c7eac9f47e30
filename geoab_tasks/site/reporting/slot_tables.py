"""The rows of the report's table for each slot."""

from typing import Any

import numpy as np
import pandas as pd

from geoab_tasks.site.reporting.conclusion import describe_traffic

MAX_VISIBLE_VALUES = 8  # The others are in a collapsed, searchable table.
MAX_CLUSTER_NOTES = 4
_DECISION_RANKS = {"keep": 0, "open": 1, "drop": 2}


def build_slot_tables(values: pd.DataFrame, clusters: pd.DataFrame) -> dict[str, Any]:
    """Return each slot's rows, and the limit of the effects' common axis.

    `values` is the result of `describe_values`, and `clusters` is indexed by id, largest first.
    """
    rows = values.assign(
        rank=values["decision"]
        .map(_DECISION_RANKS)
        .where(values["effect"].notna()),  # NaN is last.
        cluster_notes=[_select_clusters(row, clusters) for row in values.itertuples()],
        traffic=[
            describe_traffic(values.iloc[[index]]) if np.isfinite(needed) else ""
            for index, needed in enumerate(values["visits_needed"])
        ],
    )
    slots = {}
    for slot, slot_rows in rows.groupby("slot", sort=False):
        slot_rows = slot_rows.sort_values(
            ["is_original", "rank", "effect"], ascending=[False, True, False]
        )
        visible_count = (
            len(slot_rows) if len(slot_rows) <= 1.5 * MAX_VISIBLE_VALUES else MAX_VISIBLE_VALUES
        )
        slots[slot] = slot_rows[:visible_count], slot_rows[visible_count:]
    bounds = values[["effect_low", "effect_high"]].abs().max().max()
    return {"slots": slots, "axis_limit": float(np.clip(np.nan_to_num(bounds), 0.1, 1))}


def _select_clusters(row: Any, clusters: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the clusters in which the value is best, or clearly unlike its overall effect."""
    if np.isnan(row.effect) or len(clusters) == 1:
        return []
    entries = {entry["cluster_id"]: entry for entry in row.clusters}
    is_best_everywhere = all(entry["is_best"] for entry in row.clusters)
    selected = []
    for cluster in clusters.itertuples():
        entry = entries[cluster.cluster_id]
        if entry["effect"] is None:
            continue
        differs = not entry["effect_low"] <= row.effect <= entry["effect_high"]
        differs |= entry["effect_low"] > 0 >= row.effect_low
        # The leader among undecided values may be there by chance.
        is_best = entry["is_best"] and row.decision == "keep" and not is_best_everywhere
        if differs or is_best:
            selected.append(entry | {"name": cluster.name, "css_color": cluster.css_color})
    return sorted(selected, key=lambda entry: not entry["is_best"])[:MAX_CLUSTER_NOTES]
