"""How a market's experiments are read out. Their analysis plans are frozen at launch."""

from pydantic import Field

from geoab_tasks.config.base import Cron, Settings


class Readout(Settings):
    schedule: Cron = "0 6 * * *"
    """When the DAG runs, in the market's time zone."""
    revise_days: int = Field(45, ge=1, le=730)
    """Days after its first final readout for which an experiment is still read, so that late
    orders, cancellations and refunds make a revision."""
    spend_omits_zeros: bool = False
    """Whether a location without a row of spend spent nothing, on a day on which the channel has
    rows. Otherwise its spend is unknown, and no return is given."""
    currency: str = Field("", max_length=8)
    """How reports write amounts of revenue and spend, such as `€` or `SEK`."""
    margin: float | None = Field(None, gt=0, le=1)
    """The share of revenue that is profit before ad spend, such as 0.4. With it, a readout gives
    profit, and judges the return against a break-even of 1 / `margin`."""
    profit_metric: str | None = None
    """A named money metric that is profit before ad spend already. Where a readout measures it,
    profit comes from it instead of `margin`, and its break-even return is 1."""

    @property
    def margins(self) -> dict[str, float]:
        """By metric, the share of it that is profit. The preferred source of profit is first."""
        margins = {self.profit_metric: 1.0} if self.profit_metric else {}
        return margins | ({"revenue": self.margin} if self.margin else {})

    def get_break_even_return(self, metric: str) -> float | None:
        """Return the amount of `metric` that pays for one unit of spend, or None if unknown."""
        return 1 / self.margins[metric] if metric in self.margins else None
