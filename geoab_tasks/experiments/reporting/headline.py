"""A readout's verdict in one line, and its tone. With a return, only a proven gain is green."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Literal

from geoab_tasks.experiments.analysis.profit import BreakEvenOutcome, Profitability
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.sequential import has_opposite_effect
from geoab_tasks.experiments.reporting.amounts import format_currency_unit
from geoab_tasks.formatting import format_day, format_money, format_percent
from geoab_tasks.geo.data.periods import count_rows, get_period_name
from geoab_tasks.geo.design.experiment import DAY, Experiment

Tone = Literal["good", "warn", "bad", "neutral"]

_TONES_AND_PHRASES: dict[BreakEvenOutcome, tuple[Tone, str]] = {
    "above": ("good", "above break-even"),
    "probably_above": ("warn", "not clearly above break-even"),
    "probably_below": ("warn", "probably below break-even"),
    "below": ("bad", "below break-even"),
    "unknown": ("neutral", ""),
}


@dataclass(frozen=True)
class Headline:
    tone: Tone
    text: str
    label: str  # the verdict in a few words, for a list
    break_even_label: str = ""  # empty unless `text` compares the return with break-even


def build_headline(
    readout: Readout, profitability: Profitability | None, currency: str
) -> Headline:
    main = readout.main
    if main.is_withheld:
        return Headline("warn", "The verdict is withheld", "Withheld")
    if main.verdict == "pending":
        due_day = format_day(readout.experiment.end + DAY)
        text = f"Too early to call; the verdict is due on {due_day}"
        return Headline("neutral", text, "Too early")
    if main.verdict == "inconclusive":
        headline = Headline("warn", _describe_inconclusive(readout), "Inconclusive")
        is_loss = profitability is not None and profitability.outcome == "below"
        if is_loss and readout.is_final and readout.has_full_length:
            text = f"{headline.text}; {_get_return_subject(readout)} is below break-even"
            return Headline("bad", text, headline.label, "below break-even")
        return headline
    headline = _build_effect_headline(readout)
    if headline.tone == "bad":
        return headline
    if profitability is None:
        has_withheld_return = any(
            result.is_money and result.is_withheld and result.iroas is not None and not result.cell
            for result in readout.results
        )
        return replace(headline, tone="neutral") if has_withheld_return else headline
    return _add_return(headline, readout, profitability, currency)


def describe_status(readout: Readout) -> str:
    """Return, for example, "interim, day 9 of 28" or "final"."""
    experiment = readout.experiment

    def describe_progress(previous_day: dt.date, last_day: dt.date) -> str:
        elapsed, total = (
            count_rows((day - previous_day).days, experiment.period_days)
            for day in (readout.last_day, last_day)
        )
        return f"{get_period_name(experiment.period_days)} {elapsed} of {total}"

    if readout.status == "running":
        return f"interim, {describe_progress(experiment.start - DAY, experiment.end)}"
    if readout.status == "cooldown":
        return f"interim, cooldown {describe_progress(experiment.end, experiment.final_day)}"
    return "final, stopped early" if experiment.stopped_on else "final"


def _describe_treatment(experiment: Experiment) -> str:
    """A channel's name never starts the sentence, so that it keeps its spelling."""
    channel = experiment.channel
    if experiment.test_type == "hold-back":
        is_named_campaign = (channel or "").casefold().endswith("campaign")
        name = re.sub(r"(?i)^the\s+", "", channel or "")
        return " ".join(filter(None, ["The", name, "campaign" * (not is_named_campaign)]))
    verb = "Switching off" if experiment.test_type == "go-dark" else "Spending more on"
    return f"{verb} {channel or 'the campaign'}"


def _get_return_subject(readout: Readout) -> str:
    return "the channel's return" if readout.experiment.test_type == "go-dark" else "its return"


def _describe_inconclusive(readout: Readout) -> str:
    experiment, main = readout.experiment, readout.main
    treatment = _describe_treatment(experiment)
    if not readout.has_full_length:
        return "The test was stopped before it could give a verdict"
    if has_opposite_effect(experiment, readout.last_day, main.p_value):
        verb, observed = ("lower", "rise") if main.lift > 0 else ("raise", "fall")
        return f"{treatment} did not {verb} {main.metric}; the data points to a {observed}"
    if experiment.split.alternative != "two-sided":
        verb = "raise" if experiment.split.alternative == "greater" else "lower"
        return f"{treatment} did not clearly {verb} {main.metric}"
    return f"{treatment} had no clear effect on {main.metric}"


def _build_effect_headline(readout: Readout) -> Headline:
    """The headline of a positive or negative verdict, regardless of what the effect cost."""
    experiment, main = readout.experiment, readout.main
    treatment, is_go_dark = _describe_treatment(experiment), experiment.test_type == "go-dark"
    is_positive = main.verdict == "positive"
    # A campaign that is tested for a fall alone, as in returns, was meant to cause one.
    is_intended = is_positive != is_go_dark or (
        experiment.split.alternative != "two-sided" and not is_go_dark
    )
    if readout.status == "running":  # an estimate at an early verdict is biased away from zero
        text = f"{treatment} is {'raising' if is_positive else 'lowering'} {main.metric}"
    else:
        text = f"{treatment} {'raised' if is_positive else 'lowered'} {main.metric}"
        text += f" by {format_percent(abs(main.lift))}" * ((main.lift > 0) == is_positive)
    label = f"{'Rise' if is_positive else 'Fall'} in {main.metric}" + " when off" * is_go_dark
    return Headline("good" if is_intended else "bad", text, label)


def _add_return(
    headline: Headline, readout: Readout, profitability: Profitability, currency: str
) -> Headline:
    tone, phrase = _TONES_AND_PHRASES[profitability.outcome]
    if not readout.is_final:  # late effects can still raise the return
        clause = f"; so far {_get_return_subject(readout)} is {phrase}" * bool(phrase)
        tone = "warn" if tone == "bad" else tone
        return Headline(tone, headline.text + clause, headline.label, phrase and f"{phrase} so far")
    metric, amount = profitability.result.metric, format_money(profitability.iroas, currency)
    if metric != "revenue" or (readout.main.is_money and readout.main.metric != metric):
        amount += f" of {metric}"
    if readout.experiment.test_type == "go-dark":
        verb = "; the channel returns"
    else:
        is_short = profitability.iroas < profitability.break_even_return
        verb = " but returned" if is_short else " and returned"
    clause = f"{verb} {amount} per {format_currency_unit(currency)} spent"
    clause += f", {phrase}" * bool(phrase)
    return Headline(tone, headline.text + clause, headline.label, phrase)
