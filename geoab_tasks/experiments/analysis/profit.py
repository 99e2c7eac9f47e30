"""Compares a readout's return with break-even, and derives the change in profit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.results import Result

# "above" and "below" hold for the whole interval, and "probably_*" for the estimate alone.
BreakEvenOutcome = Literal["above", "probably_above", "probably_below", "below", "unknown"]


@dataclass(frozen=True)
class Profitability:
    """The return in one money metric. In a go-dark test it is the channel's, while it is on."""

    result: Result
    spend: float  # the change, which is negative in a go-dark test
    iroas: float
    iroas_low: float
    iroas_high: float
    margin: float | None  # the share of the metric that is profit before ad spend

    @property
    def break_even_return(self) -> float:
        """Without a margin it is a lower bound, since no margin exceeds 100%."""
        return 1 / (self.margin or 1)

    @property
    def outcome(self) -> BreakEvenOutcome:
        if self.iroas < self.break_even_return:
            return "below" if self.iroas_high < self.break_even_return else "probably_below"
        if self.margin is None:
            return "unknown"
        is_clear = min(self.iroas_low, self.iroas_of_all_spend) > self.break_even_return
        return "above" if is_clear else "probably_above"

    @property
    def all_spend(self) -> float:
        """`spend`, and that of the days whose sales do not count, such as a holiday."""
        return self.spend + (self.result.uncounted_spend or 0)

    @property
    def iroas_of_all_spend(self) -> float:
        """The return if the spend of those days brought nothing."""
        return self.iroas * self.spend / self.all_spend

    @property
    def profit_after_all_spend(self) -> float | None:
        return self.margin and self.all_spend * (self.margin * self.iroas_of_all_spend - 1)

    @property
    def profit(self) -> tuple[float, float, float] | None:
        """The change in profit after ad spend, and its low and high bound. None without a margin.

        It is derived from the return, whose interval includes the error of the usual spend.
        """
        if self.margin is None:
            return None
        estimate, *bounds = (
            self.spend * (self.margin * iroas - 1)
            for iroas in (self.iroas, self.iroas_low, self.iroas_high)
        )
        return estimate, min(bounds), max(bounds)

    @property
    def break_even_margin(self) -> tuple[float, float, float | None] | None:
        """The margin at which profit is zero, and its bounds. None if it would exceed 100%."""
        if self.iroas < 1:
            return None
        high = 1 / self.iroas_low if self.iroas_low >= 1 else None
        return 1 / self.iroas, 1 / self.iroas_high, high


def assess_profitability(readout: Readout, margins: Mapping[str, float]) -> Profitability | None:
    """Use the first valid return of: the metrics in `margins`, the planned one, and revenue.

    A margin applies only to its own metric, since a named one may be profit already. Returns None
    if the verdict is withheld, spend is unknown or no money is measured.
    """
    experiment = readout.experiment
    if readout.main.is_withheld:
        return None
    # A metric that the campaign is meant to lower, such as refunds, is a cost and has no return.
    is_go_dark = experiment.test_type == "go-dark"
    is_cost = experiment.split.alternative == ("greater" if is_go_dark else "less")
    metrics = *margins, *[readout.main.metric] * (not is_cost), "revenue"
    candidates = [
        candidate
        for metric in metrics
        if (candidate := _build_profitability(readout.get_result(metric), margins.get(metric)))
    ]
    # A named metric may be only a part of revenue, so its return below 1 does not prove a loss.
    preferred = (candidate for candidate in candidates if candidate.margin or candidate.iroas >= 1)
    return next(preferred, candidates[0] if candidates else None)


def _build_profitability(result: Result | None, margin: float | None) -> Profitability | None:
    if result is None or not result.is_money:
        return None
    spend, iroas = result.incremental_spend, result.iroas
    low, high = result.iroas_low, result.iroas_high
    if spend is None or iroas is None or low is None or high is None:
        return None
    return Profitability(result, spend, iroas, low, high, margin)
