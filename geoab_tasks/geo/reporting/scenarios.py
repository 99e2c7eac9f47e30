"""A plan's scenarios as a table and notes, for the terminal, the report and the plan's page."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from geoab_tasks.config import Market
from geoab_tasks.config.scenarios import Scenarios
from geoab_tasks.formatting import FORMATTERS, format_money
from geoab_tasks.geo.data.periods import get_period_name
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.reporting.summary import format_duration

Columns = dict[str, tuple[Any, ...]]  # (heading, style, *arguments), by column name


@dataclass(frozen=True, eq=False)
class Plan:
    table: pd.DataFrame  # from `Planner.build_table`
    scenarios: Scenarios
    market: Market
    start: dt.date
    period_days: int
    location_summary: pd.DataFrame  # from `summarize_locations`

    @property
    def split(self) -> Split:
        """Any row's split: all have the same metric, alpha, power, alternative and grouping."""
        split: Split = self.table["split"].iloc[0]
        return split

    @property
    def launch_command(self) -> str:
        options = f"--market {self.market.name} --design DESIGN --start {self.start}"
        return f"geoab experiment launch NAME {options}"

    @cached_property
    def rows(self) -> pd.DataFrame:
        """`table` with labels. `arms` names what chose a row's arms; `series` adds any budget."""
        rows, currency = self.table, self.market.readout.currency
        arms = series = rows["test_share"].map(lambda share: f"Share {100 * share:.3g}%")
        if rows["budget"].notna().all():
            budgets = rows["budget"].map(lambda budget: format_money(budget, currency))
            if self.scenarios.test_shares:
                series = arms + ", budget " + budgets
            else:
                arms = series = "Budget " + budgets
        return label_scenarios(rows, self.period_days).assign(
            duration=[format_duration(days, self.period_days) for days in rows["duration_days"]],
            test_count=[len(split.test_locations) for split in rows["split"]],
            is_best=rows.index == _select_best_index(rows),
            arms=arms,
            series=series,
        )

    @property
    def columns(self) -> Columns:
        metric, alternative = self.split.metric, self.split.alternative
        return select_columns(self.rows, metric, alternative, self.period_days, self.market)


def label_scenarios(rows: pd.DataFrame, period_days: int | pd.Series) -> pd.DataFrame:
    """Add `period_count`, and `verdict`: yes, no or unaffordable."""
    verdicts = rows["is_testable"].map({True: "yes", False: "no"})
    is_over_budget = rows["is_testable"] & (rows["spend_needed"] > rows["budget"])
    return rows.assign(
        period_count=rows["duration_days"] // period_days,
        verdict=verdicts.mask(is_over_budget, "unaffordable"),
    )


def select_columns(
    rows: pd.DataFrame, metric: str, alternative: str, period_days: int, market: Market
) -> Columns:
    """Return the columns of `label_scenarios` to display, without those that are empty."""
    currency = market.readout.currency
    metric_style = ("money", currency) if market.is_money(metric) else ("number",)
    columns: Columns = {
        "budget": ("Budget", "money", currency),
        "actual_share": ("Share", "percent", 0),
        "test_count": ("Locations", "number"),
        "period_count": (f"{get_period_name(period_days).capitalize()}s", "number"),
        "design_id": ("Design", "text"),
        "mde": (f"Detectable {'fall' if alternative == 'less' else 'lift'}", "percent"),
        "incremental_needed": (f"In {metric}", *metric_style),
        "spend_needed": ("Spend needed", "money", currency),
        "power": ("Power", "percent", 0),
        "break_even_chance": ("Shows break-even", "percent", 0),
        "verdict": ("Testable", "text"),
    }
    return {name: column for name, column in columns.items() if rows[name].notna().any()}


def list_plan_caveats(plan: Plan) -> list[str]:
    """Return each distinct caveat and untestable reason, after the rows that it concerns."""
    rows = plan.rows.drop_duplicates(["arms", "duration"])
    caveats = [
        [*split.caveats, *([f"Not testable. {reason}"] if reason else [])]
        for split, reason in zip(rows["split"], rows["reason"].fillna(""), strict=True)
    ]
    matches_by_caveat = rows.assign(caveat=caveats).explode("caveat").groupby("caveat")
    return [f"{_describe_rows(matches, rows)}{caveat}" for caveat, matches in matches_by_caveat]


def summarize_plan(plan: Plan) -> str:
    cells = {
        heading: [FORMATTERS[style](value, *arguments) for value in plan.rows[name]]
        for name, (heading, style, *arguments) in plan.columns.items()
    }
    lines = [
        f"Geo test plan for {plan.market.name}, in {plan.split.metric} from {plan.start}.",
        pd.DataFrame(cells).to_string(index=False),
        f"Launch a row with: {plan.launch_command}",
    ]
    return "\n".join(lines)


def _select_best_index(rows: pd.DataFrame) -> int | None:
    """Over more days a budget buys a smaller lift, so the MDE alone would mislead.

    Of the rows that display the same figures, the one that needs the least lift is the cheapest.
    """
    eligible = rows[rows["is_testable"] & ~(rows["spend_needed"] > rows["budget"])]
    chances = ["break_even_chance", "power"] if rows["budget"].notna().all() else []
    ranked = eligible.round(dict.fromkeys(chances, 2) | {"mde": 3}).sort_values(
        [*chances, "mde", "incremental_needed"], ascending=[*(False for _ in chances), True, True]
    )
    return int(ranked.index[0]) if len(ranked) else None


def _describe_rows(selected: pd.DataFrame, rows: pd.DataFrame) -> str:
    """Return the shortest prefix that identifies `selected`, a subset of `rows`."""
    if len(selected) == len(rows):
        return ""
    for column in "duration", "arms":
        if rows[column].isin(selected[column]).sum() == len(selected):
            return f"{'; '.join(selected[column].unique())}: "
    return f"{'; '.join(selected['arms'] + ', ' + selected['duration'])}: "
