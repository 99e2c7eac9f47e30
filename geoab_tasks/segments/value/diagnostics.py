"""The diagnostics of a value forecast."""

import datetime as dt
from collections.abc import Iterator

import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.segments.value.features import Method
from geoab_tasks.segments.value.seasonality import MIN_SEASON_HISTORY_DAYS
from geoab_tasks.segments.value.validation import get_published_method

_METHOD_NAMES: dict[Method, str] = {
    "model": "the value model",
    "rfm": "RFM quintiles",
    "last_period": "last period's spend",
}
_MAX_USEFUL_DEVIANCE = 0.95
_MAX_TOTAL_ERROR = 0.25
_MIN_REPORTED_IMPUTED_SHARE = 0.01


def describe_method(method: Method, coverage: Coverage) -> str:
    name = _METHOD_NAMES[method]
    return name if coverage.has_amounts else name.replace("spend", "bookings")


def is_informative(scores: pd.DataFrame) -> bool:
    """Whether the held-out period showed that the forecast tells customers apart."""
    return bool(scores["deviance"].min() <= _MAX_USEFUL_DEVIANCE)


def is_total_reliable(scores: pd.DataFrame) -> bool:
    """False if the total, which all methods share, missed by a wide margin or was not tested."""
    return bool(scores["total_error"].abs().max() < _MAX_TOTAL_ERROR)


def iterate_value_diagnostics(
    scores: pd.DataFrame, coverage: Coverage, as_of: dt.date
) -> Iterator[Diagnostic]:
    """Yield the findings. `scores` has the rows of `geoab.customer_value_scores`."""
    yield from _iterate_coverage_diagnostics(coverage, as_of)
    yield from _iterate_validation_diagnostics(scores, coverage)


def _iterate_coverage_diagnostics(coverage: Coverage, as_of: dt.date) -> Iterator[Diagnostic]:
    for start, stop in coverage.missing_periods:
        yield Diagnostic(
            "missing_booking_days",
            "warning",
            f"These {stop - start} days have no booking, unlike the weeks around them. The value "
            "forecast skips them as missing data; the segments count them as silence. Load them, "
            "unless the market was closed.",
            start=as_of + dt.timedelta(days=start),
            end=as_of + dt.timedelta(days=stop - 1),
        )
    if coverage.imputed_share >= _MIN_REPORTED_IMPUTED_SHARE:
        yield Diagnostic(
            "imputed_amounts",
            "warning",
            f"{coverage.imputed_share:.0%} of the last year's bookings have no amount. The value "
            "forecast and its validation give each its customer's mean amount.",
        )
    if (day_count := coverage.history_days - coverage.gap_days) < MIN_SEASON_HISTORY_DAYS:
        yield Diagnostic(
            "no_value_season",
            "info",
            f"The forecast assumes no yearly season, which takes {MIN_SEASON_HISTORY_DAYS} days of "
            f"bookings to measure; there are {day_count}. Around a seasonal peak, its totals will "
            "be far off.",
        )


def _iterate_validation_diagnostics(
    scores: pd.DataFrame, coverage: Coverage
) -> Iterator[Diagnostic]:
    method, deviances = get_published_method(scores), scores.set_index("method")["deviance"]
    period = f"the last {scores['holdout_days'].iloc[0]} days, which were held out"
    if deviances.isna().all():
        message = f"The value forecast is not validated: no earlier customer spent in {period}."
        yield Diagnostic("value_not_validated", "warning", message)
        return
    if not is_total_reliable(scores):
        yield Diagnostic(
            "uncertain_value_total",
            "warning",
            "The forecast total is too uncertain to budget on: it missed by "
            f"{scores['total_error'].abs().max():.0%} in {period}.",
        )
    if method != "model":
        yield Diagnostic(
            "value_baseline",
            "info",
            f"The value forecast uses {describe_method(method, coverage)}, calibrated to later "
            f"outcomes, because that beat the value model in {period}: its deviance was "
            f"{deviances[method]:.3f}, against {deviances['model']:.3f}.",
        )
    if not is_informative(scores):
        yield Diagnostic(
            "weak_value_forecast",
            "warning",
            "Past bookings say little about who will book again here: in "
            f"{period}, the best forecast had a deviance of {deviances[method]:.2f}, where one "
            "mean for all customers has 1.",
        )
