"""The lifts over the holdout, in words."""

from typing import NamedTuple

from geoab_tasks.config.site import Site
from geoab_tasks.formatting import add_currency, format_change, format_number, format_percent
from geoab_tasks.site.bandit.holdout import HoldoutLift
from geoab_tasks.site.bandit.revenue import MIN_AMOUNTS
from geoab_tasks.site.reporting.result import SiteResult


class LiftStatement(NamedTuple):
    headline: str
    explanation: str


def list_lifts(result: SiteResult) -> dict[str, HoldoutLift]:
    """Return the lifts that can be measured, by objective, with the site's own first."""
    lifts = {"conversions": result.lift, "revenue": result.revenue_lift}
    objectives = dict.fromkeys([result.optimizer.objective, *lifts])
    return {name: lift for name in objectives if (lift := lifts[name])}


def describe_lift(result: SiteResult, settings: Site, currency: str) -> LiftStatement:
    """Describe the lift of the site's objective, or say why there is none."""
    is_revenue = result.optimizer.objective == "revenue"
    lift = result.revenue_lift if is_revenue else result.lift
    if result.lift_withheld_reason:
        return LiftStatement("No lift can be given", result.lift_withheld_reason)
    if lift is None and not settings.holdout_share:
        explanation = "With site.holdout_share at 0, nobody keeps the original page."
        return LiftStatement("There is no holdout to measure a lift against", explanation)
    if lift is None:
        explanation = "The adapted pages and the holdout each need ten counted conversions"
        explanation += f", once {MIN_AMOUNTS} have had an amount." if is_revenue else "."
        headline = "Too early" if result.is_adapting else "Too few visits"
        return LiftStatement(f"{headline} to measure a lift", explanation)

    low, high = map(format_change, lift.interval)
    gain = format_number(abs(lift.incremental))
    gain = f"{add_currency(gain, currency)} of revenue" if is_revenue else f"{gain} conversions"
    explanation = (
        f"The lift over the holdout is {format_change(lift.relative)} "
        f"({format_percent(1 - lift.alpha, 0)} interval {low} to {high})"
    )
    magnitude, is_gain = format_percent(abs(lift.relative), 0), lift.relative > 0
    if lift.is_significant:
        explanation += f", which is {gain} {'gained' if is_gain else 'lost'}"
    tense = "" if result.is_adapting else "ed"
    if not lift.is_significant:
        subject = "revenue per visitor" if is_revenue else "conversion"
        headline = f"No clear difference in {subject} from the original page"
    elif is_revenue:
        direction = "more" if is_gain else "less"
        headline = (
            f"Adapted pages earn{tense} {magnitude} {direction} per visitor than the original"
        )
    else:
        direction = "better" if is_gain else "worse"
        headline = f"Adapted pages convert{tense} {magnitude} {direction} than the original"
    return LiftStatement(headline, f"{explanation}.")
