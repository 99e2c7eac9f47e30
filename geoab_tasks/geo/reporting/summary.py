"""A design run's conclusion as text, for the terminal and the top of the report."""

import datetime as dt
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.config import Market
from geoab_tasks.formatting import (
    format_change,
    format_count,
    format_list,
    format_money,
    format_p_value,
    format_percent,
)
from geoab_tasks.geo.data.periods import get_period_name
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.results import METHOD_TITLES, DesignResults

_MAX_NAMES_LENGTH = 32  # characters
_LINE_LENGTH = 100


@dataclass(frozen=True)
class DesignSummary:
    start: dt.date
    headline: str
    advice: str | None  # for a split that is not testable
    arms: dict[str, str]  # a description of each arm, by its label
    comparison: str | None
    launch_command: str | None
    text: str


def summarize_design(results: DesignResults, market: Market, start: dt.date) -> DesignSummary:
    split, assessment = results.recommended.split, results.recommended.assessment
    headline, launch_command = "Not testable: do not launch this split", None
    if assessment.is_testable:
        duration = format_duration(split.duration_days, results.panel.period_days)
        effect = f"{get_effect_name(split)} of {format_percent(assessment.mde)} in {split.metric}"
        headline = f"Ready to test: {duration} can detect a {effect}"
        launch_command = (
            f"geoab experiment launch NAME --market {market.name} --design {split.design_id} "
            f"--start {start} --days {split.duration_days}"
        )
    advice, arms = _build_advice(results), _describe_arms(results)
    comparison = _describe_comparison(results)
    aa_check = f"{format_change(assessment.aa_lift)} (p = {format_p_value(assessment.aa_p_value)})"
    fields: dict[str, str | None] = {"Design": split.design_id, "Groups": split.group_by, **arms}
    if split.alternative != "two-sided":
        fields["One-sided"] = f"only a {get_effect_name(split)} can be significant"
    fields["A/A check"] = "not possible" if assessment.aa_lift is None else aa_check
    if assessment.budget_needed is not None:
        amount = format_money(assessment.budget_needed, market.readout.currency, 0)
        fields["Budget"] = (
            f"withholding {amount} would cause that fall"
            if split.alternative == "less"
            else f"spending {amount} would buy that lift"
        )
    fields |= {"Compared": comparison, "Launch": launch_command}
    lines = [
        f"Geo split for {market.name}. {headline}.",
        *textwrap.wrap(advice or "", _LINE_LENGTH),
        *(f"  {name:<10} {value}" for name, value in fields.items() if value),
    ]
    return DesignSummary(
        start, headline, advice, arms, comparison, launch_command, "\n".join(lines)
    )


def get_effect_name(split: Split) -> str:
    return "fall" if split.alternative == "less" else "lift"


def format_duration(duration_days: int, period_days: int) -> str:
    """Format as "28 days", or with weekly rows as "4 weeks"."""
    return format_count(duration_days // period_days, get_period_name(period_days))


def sort_by_arm(locations: pd.DataFrame) -> pd.DataFrame:
    """Put test before control and excluded, and keep the order within each."""
    ranks = {"test": 0, "control": 1, "excluded": 2}
    return locations.sort_values("arm", key=lambda arms: arms.map(ranks), kind="stable")


def label_arms(locations: pd.DataFrame) -> pd.Series:
    """Return Test, Control or Excluded for each row; with several cells, Test 1, Test 2, ..."""
    labels = locations["arm"].str.capitalize()
    if locations["cell"].max() > 1:
        return labels.mask(labels == "Test", "Test " + locations["cell"].astype(str))
    return labels


def _describe_arms(results: DesignResults) -> dict[str, str]:
    locations = results.build_location_frame(results.recommended).assign(group=label_arms)
    shares = pd.Series(results.panel.shares, results.panel.location_ids)
    descriptions = {}
    for label, rows in locations.sort_values("cell", kind="stable").groupby("group", sort=False):
        share = format_percent(rows["location_id"].map(shares).sum(), 0)
        members, names = format_count(len(rows), "location"), rows["name"]
        if results.recommended.split.group_by and label != "Excluded":
            names = rows.groupby("group_name")["daily_orders"].sum().nlargest(len(rows)).index
            members += f" in {format_count(len(names), 'group')}"
        name_count = int((np.cumsum(names.str.len() + 2) <= _MAX_NAMES_LENGTH).sum())
        listing = format_list(names, max(name_count, 1), keep_order=True)
        descriptions[label] = f"{members}, {share} of the market: {listing}"
    return dict(sorted(descriptions.items(), key=lambda item: item[0] == "Excluded"))


def _build_advice(results: DesignResults) -> str | None:
    reason = results.recommended.assessment.reason
    if reason is None:
        return None
    for design in results.designs:
        if design.assessment.is_testable:
            return (
                f"{reason} Design {design.split.design_id} passed its checks, and detects "
                f"{format_percent(design.assessment.mde)}."
            )
    return f"{reason} Run the design again with more history, a longer test or fewer constraints."


def _describe_comparison(results: DesignResults) -> str | None:
    for design in results.designs:
        if design.method != results.recommended.method:
            assessment = design.assessment
            return (
                f"{METHOD_TITLES[design.method]} would detect {format_percent(assessment.mde)}, "
                f"testing {format_percent(assessment.test_share, 0)} of the market."
            )
    return None
