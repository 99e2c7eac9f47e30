"""A readout's conclusion as text, for the terminal, the report and the experiment's page."""

from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import indent

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments.analysis.profit import Profitability, assess_profitability
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.segment_lift import SegmentResult
from geoab_tasks.experiments.analysis.sequential import compute_extension_alpha, has_opposite_effect
from geoab_tasks.experiments.reporting.amounts import describe_interval, format_interval
from geoab_tasks.experiments.reporting.commands import (
    EFFECT_NAMES,
    Resolution,
    format_resolution,
    list_plan_caveats,
    list_resolutions,
)
from geoab_tasks.experiments.reporting.headline import Tone, build_headline, describe_status
from geoab_tasks.experiments.reporting.returns import describe_profit, describe_return
from geoab_tasks.formatting import (
    format_change,
    format_day,
    format_money,
    format_number,
    format_p_value,
    format_percent,
)
from geoab_tasks.geo.design.experiment import Experiment

_STRONG_EVIDENCE_P_VALUE = 0.01


@dataclass(frozen=True)
class Blocker:
    diagnostic: Diagnostic
    cause: str
    commands: str  # that resolve it, one per line

    @property
    def resolutions(self) -> list[Resolution]:
        return list_resolutions(self.diagnostic)


@dataclass(frozen=True)
class ReadoutSummary:
    name: str
    status_label: str  # such as "interim, day 9 of 28"
    tone: Tone
    headline: str
    paragraphs: list[str]
    brief: list[str]  # the paragraphs on the effect and the return alone
    adjustments: list[str]  # the sentences on what the cap and the amendments changed
    profitability: Profitability | None
    basis: str
    caveats: list[str]  # that may change a decision
    corrections: list[str]  # the diagnostics of severity `info`
    blockers: list[Blocker]

    @property
    def text(self) -> str:
        notes = (f"Note: {note}" for note in (*self.caveats, *self.corrections))
        title = f"{self.name} ({self.status_label}): {self.headline}."
        blockers = (
            f"Blocking: {blocker.cause}\n{indent(blocker.commands, '  ')}"
            for blocker in self.blockers
        )
        return "\n".join([title, *self.paragraphs, *blockers, self.basis, *notes])


def summarize_readout(
    readout: Readout,
    *,
    market: str,
    currency: str,
    basis: dict[str, str],
    margins: Mapping[str, float] | None = None,
) -> ReadoutSummary:
    """By metric, `basis` describes whether it is gross or net, and `margins` is its profit."""
    experiment, profitability = readout.experiment, assess_profitability(readout, margins or {})
    headline = build_headline(readout, profitability, currency)
    described = list(zip(readout.diagnostics, readout.caveats, strict=True))
    paragraphs, brief = _build_paragraphs(readout, profitability, currency)
    return ReadoutSummary(
        name=experiment.name,
        status_label=describe_status(readout),
        tone=headline.tone,
        headline=headline.text,
        paragraphs=paragraphs,
        brief=brief,
        adjustments=_join_sentences([_describe_plan(readout)], [_describe_cap(readout, currency)]),
        profitability=profitability,
        basis=_describe_basis(basis),
        caveats=[
            *list_launch_caveats(experiment),
            *(text for diagnostic, text in described if diagnostic.severity == "warning"),
        ],
        corrections=[text for diagnostic, text in described if diagnostic.severity == "info"],
        blockers=[
            Blocker(diagnostic, text, format_resolution(diagnostic, market, experiment.name))
            for diagnostic, text in described
            if diagnostic.is_blocking
        ],
    )


def list_launch_caveats(experiment: Experiment) -> list[str]:
    """Return the caveats that hold with or without a readout."""
    forced = [f"Its launch was forced: {experiment.forced_despite}"]
    return [*forced * bool(experiment.forced_despite), *list_plan_caveats(experiment)]


def is_significant(segment: SegmentResult, experiment: Experiment) -> bool:
    return segment.p_value is not None and segment.p_value < experiment.split.alpha


def _build_paragraphs(
    readout: Readout, profitability: Profitability | None, currency: str
) -> tuple[list[str], list[str]]:
    """Return `ReadoutSummary.paragraphs` and `.brief`."""
    if readout.main.is_withheld:
        cause = "geoab found something that it cannot tell from the campaign's effect."
        return _join_sentences([cause, _describe_plan(readout)]), [cause]
    effect = [_describe_effect(readout, currency), _describe_evidence(readout)]
    returns = describe_return(readout, currency)
    profit = describe_profit(readout, profitability, currency) if profitability else ""
    is_featured = profitability is not None and profitability.result in readout.featured_results
    paragraphs = _join_sentences(
        effect,
        [returns, profit * is_featured],
        [_describe_other_metrics(readout), profit * (not is_featured)],
        [_describe_cap(readout, currency), _describe_segments(readout)],
        [_describe_plan(readout)],
    )
    return paragraphs, _join_sentences(effect, [returns, profit])


def _join_sentences(*groups: list[str]) -> list[str]:
    """Return a paragraph for each group that has a sentence."""
    return [" ".join(filter(None, sentences)) for sentences in groups if any(sentences)]


def _describe_basis(basis: dict[str, str]) -> str:
    """Name each basis once, with all of its metrics."""
    metrics_by_basis: dict[str, list[str]] = {}
    for metric, description in basis.items():
        metrics_by_basis.setdefault(description, []).append(metric)
    text = "; ".join(
        f"{' and '.join(filter(None, [', '.join(metrics[:-1]), metrics[-1]]))} {description}"
        for description, metrics in metrics_by_basis.items()
    )
    return f"The figures count {text.replace('after as_of', 'made later')}."


def _describe_effect(readout: Readout, currency: str) -> str:
    experiment, main = readout.experiment, readout.main

    def describe_gap(incremental: float) -> str:
        if main.is_money:
            direction = "higher" if incremental > 0 else "lower"
            return f"{format_money(abs(incremental), currency, 0)} {direction}"
        return f"{format_number(abs(incremental))} {'more' if incremental > 0 else 'fewer'}"

    gap = describe_gap(main.incremental)
    clause = f"'s {main.metric} was {gap}" if main.is_money else f" had {gap} {main.metric}"
    last_day = min(readout.last_day, experiment.end)
    interval = describe_interval(experiment.split.confidence_level, main.lift_low, main.lift_high)
    return (
        f"From {format_day(experiment.start)} to {format_day(last_day)} the test group{clause} "
        f"than predicted: {format_change(main.lift)}, with {interval}."
        + " Each location counts from its own start." * bool(experiment.starts)
        + f" With the cooldown, that is {describe_gap(main.total_incremental)}."
        * readout.has_cooldown
    )


def _describe_evidence(readout: Readout) -> str:
    experiment, main = readout.experiment, readout.main
    if main.verdict == "pending":
        return "These figures will move, and are no ground for a decision yet."
    if not readout.has_full_length:
        if main.verdict == "inconclusive":
            return "A stopped test must pass the strict bound for early looks, and it did not."
        return (
            "The evidence passed the strict bound for an early verdict. The size is less sure than "
            "the sign, as early verdicts tend to overstate it."
        )
    p_text = format_p_value(main.p_value)
    p_text = f"p {p_text}" if p_text.startswith("<") else f"p = {p_text}"
    effect = EFFECT_NAMES[experiment.split.alternative]
    is_one_sided = experiment.split.alternative != "two-sided"
    p_text = "one-sided " * is_one_sided + p_text
    if has_opposite_effect(experiment, readout.last_day, main.p_value):
        return f"The test was for a {effect} alone, and the whole interval lies on the other side."
    if main.verdict == "inconclusive" and main.p_value < experiment.split.alpha:
        return (
            f"The test was extended after a look, so a new verdict needs "
            f"p < {compute_extension_alpha(experiment):.2g} at the new end; it has {p_text}."
        )
    if main.verdict == "inconclusive":
        mde = experiment.split.mde
        mde_text = f" The test was designed to detect {format_percent(mde)} or more." if mde else ""
        return f"Chance can explain that ({p_text}), but so can a small effect.{mde_text}"
    if main.p_value < _STRONG_EVIDENCE_P_VALUE:
        return f"Chance is an unlikely explanation ({p_text})."
    return (
        f"The evidence is moderate ({p_text}): with no effect at all, one test in "
        f"{1 / main.p_value:.0f} shows a {effect if is_one_sided else 'gap'} this large."
    )


def _describe_other_metrics(readout: Readout) -> str:
    featured = readout.featured_results
    lifts = [
        f"{result.metric} {format_change(result.lift)} "
        f"({format_interval(result.lift_low, result.lift_high)})"
        for result in readout.results
        if not (result.cell or result.is_withheld or result in featured)
    ]
    return f"Other metrics, without a verdict: {'; '.join(lifts)}." if lifts else ""


def _describe_cap(readout: Readout, currency: str) -> str:
    if readout.main.is_withheld:
        return ""
    result = readout.featured_results[-1]
    uncapped_lift = result.lift if result.uncapped_lift is None else result.uncapped_lift
    if format_change(uncapped_lift) == format_change(result.lift):
        return ""
    amount = format_money(result.uncapped_incremental, currency * result.is_money, 0)
    return (
        f"Very large orders are capped. Uncapped, the lift in {result.metric} is "
        f"{format_change(uncapped_lift)} ({amount} on the test's days), not "
        f"{format_change(result.lift)}."
    )


def _describe_plan(readout: Readout) -> str:
    """The result without the amendments, and whether any of them followed a look."""
    amendments, main = readout.experiment.amendments, readout.main
    if not amendments:
        return ""
    after_look = any(amendment.seen_through for amendment in amendments)
    timing = "after a look at the results" if after_look else "before any look at the results"
    planned = f"the verdict is {main.planned_verdict}"
    if main.planned_lift is not None and not main.is_withheld:
        interval = format_interval(main.planned_lift_low, main.planned_lift_high)
        planned += f", on a gap of {format_change(main.planned_lift)} ({interval})"
    return f"The plan was amended {timing}. As planned, {planned}."


def _describe_segments(readout: Readout) -> str:
    experiment = readout.experiment
    measured = [segment for segment in readout.segments if segment.lift is not None]
    if not measured or not readout.has_full_length:
        return ""
    significant = sorted(
        (segment for segment in measured if is_significant(segment, experiment)),
        key=lambda segment: -abs(segment.lift or 0),
    )
    if not significant:
        is_one_sided = experiment.split.alternative != "two-sided"
        effect = EFFECT_NAMES[experiment.split.alternative] if is_one_sided else "effect"
        return f"No customer segment shows a clear {effect} on its own."
    named = ", ".join(
        f"“{segment.name}” ({format_change(segment.lift, 0)})" for segment in significant
    )
    highest_low = max(segment.lift_low or 0 for segment in measured)
    differs = highest_low > min(segment.lift_high or 0 for segment in measured)
    lead = "The effect differs by customer segment. It" if differs else "By segment, the effect"
    return f"{lead} is clear for {named}."
