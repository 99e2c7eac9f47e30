"""Converts one test into a row that Meridian, PyMC-Marketing or Robyn takes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.calibration.market_spend import MarketSpend
from geoab_tasks.experiments.exports.option_values import ModelPeriod
from geoab_tasks.geo.design.experiment import Experiment

_DAYS_BY_PERIOD = {"day": 1, "week": 7}
_MERIDIAN_Z_SCORE = 1.96
# Where the lower level of spend is over this share of the higher, the return is a marginal one.
_MAX_REMAINING_SPEND = 0.1


class RejectedResultError(DataError):
    """The tool rejects a test for its result, so that leaving it out biases the model."""


@dataclass(frozen=True)
class LiftTest:
    """The whole test group's final result, with the model's names for the channel and metric."""

    experiment: Experiment
    channel: str
    metric: str
    is_money: bool
    iroas: float
    iroas_standard_error: float
    p_value: float  # for the experiment's alternative
    incremental_spend: float
    spend: MarketSpend

    @property
    def is_marginal(self) -> bool:
        """Whether it compares two levels of spend, and not spend with none."""
        baseline = self.spend.daily_baseline
        low, high = sorted([baseline, baseline + self.spend.daily_change])
        return low > _MAX_REMAINING_SPEND * high

    @property
    def two_sided_p_value(self) -> float:
        if self.experiment.split.alternative == "two-sided":
            return self.p_value
        return 2 * min(self.p_value, 1 - self.p_value)


def build_meridian_row(test: LiftTest, period: ModelPeriod) -> dict[str, object]:
    """The arguments of CalibrationBuilder.with_incrementality_experiment_result.

    The spend is the test's own: Meridian widens the error by how far it is from the market's.
    """
    if test.iroas + _MERIDIAN_Z_SCORE * test.iroas_standard_error < 0:
        raise RejectedResultError("Meridian rejects a return that is significantly negative")
    if test.experiment.final_day == test.experiment.start:
        raise DataError("Meridian rejects a test of one day")
    return {
        "channel_name": test.channel,
        "point_estimates": test.iroas,
        "standard_errors": test.iroas_standard_error,
        "experiment_kpi_types": "revenue" if test.is_money else "non-revenue",
        "experiment_total_spends": abs(test.incremental_spend),
        "experiment_start_dates": test.experiment.start,
        # Meridian adds the carry-over after this day, and the return has the cooldown's already.
        "experiment_end_dates": test.experiment.final_day,
    }


def build_pymc_marketing_row(test: LiftTest, period: ModelPeriod) -> dict[str, object]:
    """A row of `df_lift_test`: two points of the whole market's saturation curve, per period."""
    if test.iroas <= 0:
        raise RejectedResultError("PyMC-Marketing rejects a return that is not positive")
    days = _DAYS_BY_PERIOD[period]
    delta_x = test.spend.daily_change * days
    return {
        "channel": test.channel,
        "x": test.spend.daily_baseline * days,
        "delta_x": delta_x,
        "delta_y": test.iroas * delta_x,
        "sigma": test.iroas_standard_error * abs(delta_x),
        "experiment": test.experiment.name,
        "spend_share": test.spend.spend_share,
    }


def build_robyn_row(test: LiftTest, period: ModelPeriod) -> dict[str, object]:
    """A row of `calibration_input`. Robyn compares liftAbs with the channel's whole effect."""
    if test.is_marginal:
        raise DataError(
            "it measured the return on a change in spend, and Robyn needs that on all the spend"
        )
    if re.search(r"[+,;\s]", test.channel):
        raise DataError(
            f"Robyn would split the name {test.channel!r} into several channels. Give the model's "
            "column with --rename OLD=NEW"
        )
    if test.iroas == 0 or test.spend.actual_total <= 0:
        raise DataError("Robyn divides by its lift, which is 0 at the market's actual spend")
    return {
        "channel": test.channel,
        "liftStartDate": test.experiment.start,
        "liftEndDate": test.experiment.final_day,
        "liftAbs": test.iroas * test.spend.actual_total,
        "spend": test.spend.actual_total,
        "confidence": 1 - test.two_sided_p_value,
        "metric": test.metric,
        "calibration_scope": "immediate",  # without the carry-over of earlier spend
        "experiment": test.experiment.name,
    }


ROW_BUILDERS: dict[str, Callable[[LiftTest, ModelPeriod], dict[str, object]]] = {
    "meridian": build_meridian_row,
    "pymc-marketing": build_pymc_marketing_row,
    "robyn": build_robyn_row,
}
