"""The charts and location tables of templates/plan.html."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from geoab_tasks.config.scenarios import MAX_BUDGETS
from geoab_tasks.formatting import format_count, format_list
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.results import join_locations
from geoab_tasks.geo.reporting.scenarios import Plan
from geoab_tasks.geo.reporting.summary import get_effect_name, label_arms
from geoab_tasks.reports import charts

_MAX_LISTED_NAMES = 12


def build_plan_context(plan: Plan) -> dict[str, Any]:
    rows = plan.rows
    has_chances = (
        rows["break_even_chance"].notna().any() and rows["series"].nunique() <= MAX_BUDGETS
    )
    arms = rows.drop_duplicates("arms")  # every duration of a share or budget has the same arms
    return {
        "plan": plan,
        "split": plan.split,
        "effect": get_effect_name(plan.split),
        "rows": rows,
        "columns": plan.columns,
        "best": next(rows[rows["is_best"]].itertuples(), None),
        "arms": arms.assign(
            test=[_describe_test_arm(plan, split) for split in arms["split"]],
            control_count=[len(split.control_locations) for split in arms["split"]],
        ),
        "locations": _build_location_frame(plan, arms),
        "charts": {
            "mde": _draw_by_duration(plan, "mde", "arms"),
            "break_even": _draw_by_duration(plan, "break_even_chance", "series")
            if has_chances
            else None,
        },
    }


def _draw_by_duration(plan: Plan, column: str, line_column: str) -> Markup:
    values = plan.rows.pivot_table(column, "period_count", line_column, sort=False)
    x_label = plan.columns["period_count"][0]
    return charts.draw_lines(values, x_label=x_label, y_scale="percent", level=0)


def _build_location_frame(plan: Plan, arms: pd.DataFrame) -> pd.DataFrame:
    """One row per location, with its arm under each label of `arms`."""
    locations = plan.location_summary.sort_values("daily_orders", ascending=False, kind="stable")
    for label, split in zip(arms["arms"], arms["split"], strict=True):
        rows = split.to_frame().set_index("location_id")
        locations[label] = label_arms(rows) + (": " + rows["reason"].astype("str")).fillna("")
    return locations.reset_index()


def _describe_test_arm(plan: Plan, split: Split) -> str:
    tested = join_locations(split, plan.location_summary).query("arm == 'test'")
    names = tested["group_name"].unique() if split.group_by else tested["name"]
    count = format_count(len(names), "group" if split.group_by else "location")
    return f"{count}: {format_list(names, _MAX_LISTED_NAMES, keep_order=True)}"
