"""What the manager should do: the opening of the report and of its summary."""

import datetime as dt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geoab_tasks.formatting import format_count, format_estimate, format_list
from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.reporting.lifts import list_lifts
from geoab_tasks.site.reporting.result import SiteResult
from geoab_tasks.site.reporting.values import compute_daily_visits

MAX_LISTED_VALUES = 6
MAX_LISTED_CHARACTERS = 60
ONGOING_TOLERANCE = dt.timedelta(hours=1)


class SiteConclusion(NamedTuple):
    tone: str  # the banner's CSS class: good, bad, warn or neutral
    headline: str
    actions: dict[str, str]  # sentences by a one-word label


def build_conclusion(result: SiteResult, values: pd.DataFrame) -> SiteConclusion:
    """Conclude from `values`, the result of `describe_values`."""
    if not result.is_adapting:
        action = "Every slot has been removed. Add one in the editor to adapt the page again."
        return SiteConclusion("neutral", "Everyone gets the original page", {"Stopped": action})
    is_live = result.snapshot.source == "live"
    noun = "value" if is_live else "variant"
    values = values[values["value"] != ORIGINAL]  # A slot's original cannot be removed.
    kept, dropped, undecided = (values[values["decision"] == d] for d in ("keep", "drop", "open"))
    outages = _find_ongoing_outages(result)
    actions = {
        "Check": " ".join(outages["description"].unique()),
        "Keep": _list_values(kept, has_slots=is_live),
        "Drop": _list_values(dropped, has_slots=is_live),
        "Wait": _describe_open_values(undecided, noun),
    }
    actions = {label: text for label, text in actions.items() if text}
    lift = list_lifts(result).get(result.optimizer.objective)
    if _is_most_traffic(outages, result):
        tone, headline = "bad", "Check the conversion tag: learning is paused"
    elif lift and lift.interval[1] < 0:
        tone, headline = "bad", "Review the values: so far the original page has done better"
    elif len(kept):
        tone, headline = "good", f"Keep {format_count(len(kept), noun)}"
        headline += f" and drop {len(dropped)}" if len(dropped) else ""
    elif len(dropped):
        tone, headline = "warn", f"Drop {format_count(len(dropped), noun)}"
    elif not is_live and not result.findings.clusters["is_winner"].any():
        tone, headline = "neutral", "No winner yet, and no variant to drop"
    else:
        tone, headline = "neutral", f"Change nothing yet: no {noun} is decided"
    return SiteConclusion(tone, headline, actions)


def describe_traffic(values: pd.DataFrame) -> str:
    """Format the range of finite `visits_needed`: "12,000 to 40,000 more visits (3 to 10 days)"."""

    def format_range(numbers: pd.Series) -> str:
        return " to ".join(dict.fromkeys(map(format_estimate, numbers.agg(["min", "max"]))))

    text = f"{format_range(values['visits_needed'])} more visits"
    if values["days_needed"].isna().any():
        return text
    days = format_range(np.ceil(values["days_needed"])).replace(".0", "")
    return f"{text} ({days} {'day' if days == '1' else 'days'})"


def _describe_open_values(values: pd.DataFrame, noun: str) -> str:
    def format_subject(is_selected: pd.Series, singular: str, plural: str) -> str:
        return format_count(is_selected.sum(), f"{noun} {singular}", f"{noun}s {plural}")

    needed, sentences = values["visits_needed"], []
    if (is_finite := np.isfinite(needed)).any():
        subject = format_subject(is_finite, "needs", "need")
        sentences.append(f"{subject} at least {describe_traffic(values[is_finite])}.")
    if (is_new := needed.isna()).any():
        sentences.append(f"{format_subject(is_new, 'has', 'have')} too few visits so far.")
    if (is_infinite := np.isinf(needed)).any():
        subject = format_subject(is_infinite, "is", "are")
        sentences.append(f"{subject} too close to call, or too rarely shown, to be decided soon.")
    return " ".join(sentences)


def _list_values(values: pd.DataFrame, *, has_slots: bool) -> str:
    def format_value(row: Any) -> str:
        text, half = row.full_value, MAX_LISTED_CHARACTERS // 2
        if len(text) > MAX_LISTED_CHARACTERS:
            text = f"{text[:half]}…{text[-half:]}"
        return f"{row.slot} “{text}”" if has_slots else f"“{text}”"

    return format_list(map(format_value, values.itertuples()), MAX_LISTED_VALUES, keep_order=True)


def _find_ongoing_outages(result: SiteResult) -> pd.DataFrame:
    """Return the exclusions for a lack of conversions that reach the last counted visits."""
    rows = result.exclusions
    if rows.empty or result.snapshot.source == "logs":
        return rows[:0]
    is_ongoing = rows["end"] >= result.snapshot.counted_until - ONGOING_TOLERANCE
    return rows[is_ongoing & (rows["reason"] == "no_conversions")]


def _is_most_traffic(outages: pd.DataFrame, result: SiteResult) -> bool:
    """Whether `outages` exclude visits at over half the recent rate, unlike a crawler's."""
    if outages.empty:
        return False
    days = (outages["end"] - outages["start"]).clip(lower=ONGOING_TOLERANCE) / dt.timedelta(1)
    daily_visits = compute_daily_visits(result.days, result.snapshot.counted_until.date())
    return not (outages["visits"] / days).sum() < daily_visits / 2
