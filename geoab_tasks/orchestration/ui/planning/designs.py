"""A design's page, and the comparison of designs and scenarios."""

from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, HTTPException, Query, Response
from markupsafe import Markup
from sqlalchemy import Connection

from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.geo.reporting.summary import format_duration, label_arms, sort_by_arm
from geoab_tasks.orchestration.ui.dependencies import require_design
from geoab_tasks.orchestration.ui.pages import Pages, Store
from geoab_tasks.orchestration.ui.planning import records
from geoab_tasks.orchestration.ui.planning.plan_form import ALTERNATIVE_LABELS

MAX_COMPARED = 6
_OFFERED_PLAN_COUNT = 10
router = APIRouter()
Keys = Annotated[list[str], Query(default_factory=list)]


@router.get("/designs/{design_id}")
def show_design(design_id: str, pages: Pages, store: Store, scenario: str = "") -> Response:
    """Show the figures of `scenario`; by default the current run's, or else the newest."""
    market = pages.market.name
    with store.connect() as connection:
        design = require_design(connection, market, design_id)
        rows = records.to_records(
            records.read_assessments(connection, market, "designs", [design_id])
        )
        locations = records.read_locations(connection, market, [design_id])
        experiments = read_experiments(connection, market)
    locations = locations.assign(group=label_arms)
    return pages.render(
        "planning/design.html",
        design=design,
        figures=next((row for row in rows if row["scenario"] == scenario), rows[0]),
        assessments=[row for row in rows if row["kind"] != "stored"],
        locations=sort_by_arm(locations),
        arm_counts=locations["arm"].value_counts().to_dict(),
        map=_draw_map(locations),
        experiment_names=[other.name for other in experiments if other.design_id == design_id],
        format_duration=format_duration,
    )


@router.get("/designs")
def compare_designs(
    pages: Pages, store: Store, design: Keys, scenario: Keys, add: str = ""
) -> Response:
    """`add` is a further design id or scenario, which is RUN_ID:POSITION."""
    market = pages.market.name
    keys = list(dict.fromkeys(filter(None, [*design, *scenario, add])))
    with store.connect() as connection:
        rows = _read_compared_rows(connection, market, keys[:MAX_COMPARED])
        locations = records.read_locations(connection, market, list(rows["design_id"]))
        plans = [plan for plan in records.list_plans(connection, market) if plan.stored]
        plans = plans[:_OFFERED_PLAN_COUNT]
        offered = [
            records.read_assessments(connection, market, "current"),
            records.read_assessments(connection, market, "plans", [plan.run_id for plan in plans]),
        ]
    return pages.render(
        "planning/comparison.html",
        compared=records.to_records(rows),
        omitted_count=max(len(keys) - MAX_COMPARED, 0),
        max_compared=MAX_COMPARED,
        offered=records.to_records(pd.concat(offered)),
        plans=plans,
        alternatives=ALTERNATIVE_LABELS,
        format_duration=format_duration,
        **_compare_arms(locations, rows),
    )


def _read_compared_rows(connection: Connection, market: str, keys: list[str]) -> pd.DataFrame:
    """Return a row per key, with its `key` and a `letter`. Respond with 404 for an unknown key."""
    designs = records.read_assessments(connection, market, "designs", keys)
    scenarios = records.read_assessments(connection, market, "scenarios", keys)
    rows = pd.concat(
        [designs.assign(key=designs["design_id"]), scenarios.assign(key=scenarios["scenario"])]
    ).drop_duplicates("key")
    for key in keys:
        if key not in set(rows["key"]):
            raise HTTPException(404, f"The market {market} has no design or scenario {key}.")
    rows = rows.set_index("key").loc[keys].reset_index()
    return rows.assign(letter=[chr(ord("A") + index) for index in range(len(rows))])


def _compare_arms(locations: pd.DataFrame, rows: pd.DataFrame) -> dict[str, Any]:
    """Return each row's arm sizes, each pair's overlap, and the locations whose arm differs."""
    details = locations.drop_duplicates("location_id").set_index("location_id")
    arms = pd.DataFrame(index=details.index)
    for letter, design_id in zip(rows["letter"], rows["design_id"], strict=True):
        design = locations[locations["design_id"] == design_id].set_index("location_id")
        arms[letter] = label_arms(design)
    arms = arms.fillna("Not listed")  # the market lacked it when that design was stored
    members = {
        arm: {letter: set(arms.index[arms[letter].str.startswith(arm)]) for letter in arms}
        for arm in ("Test", "Control", "Excluded")
    }
    differences = details[["name", "daily_orders"]].join(arms)[arms.nunique(axis=1) > 1]
    return {
        "members": members,
        "location_count": len(arms),
        "differences": differences.reset_index(),
    }


def _draw_map(locations: pd.DataFrame) -> Markup | None:
    """Return None unless most locations in an arm have coordinates."""
    from geoab_tasks.geo.reporting.report import draw_arm_map

    in_arms = locations[locations["arm"] != "excluded"]
    if in_arms["latitude"].notna().mean() < 0.5:
        return None
    sizes = locations["daily_orders"]
    return draw_arm_map(locations.assign(daily_orders=sizes.fillna(0 if sizes.any() else 1)))
