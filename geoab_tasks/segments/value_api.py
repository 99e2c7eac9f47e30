"""The Python API of customer value, which runs the DAG's stages on a DataFrame of bookings."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

import pandas as pd

from geoab_tasks.config.segments import FeatureRules, ValueOptions
from geoab_tasks.errors import DataError
from geoab_tasks.segments.api import validate_options, validate_timezone, warn_about_outliers
from geoab_tasks.segments.duckdb_adapter import create_frame_aggregator
from geoab_tasks.segments.features.outliers import screen_bookings
from geoab_tasks.segments.value import stages
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.segments.value.diagnostics import iterate_value_diagnostics
from geoab_tasks.segments.value.extraction import extract_booking_days, select_value_sample
from geoab_tasks.segments.value.validation import get_published_method

_DEFAULTS, _DEFAULT_RULES = ValueOptions(), FeatureRules()


def predict_value(
    bookings: pd.DataFrame,
    *,
    as_of: dt.date | str,
    horizon_days: int = _DEFAULTS.horizon_days,
    timezone: str | None = None,
    refunds: Literal["subtract", "ignore"] = _DEFAULT_RULES.refunds,
    zero_amounts: Literal["count", "ignore"] = _DEFAULT_RULES.zero_amounts,
    guest_ids: Sequence[str] = _DEFAULT_RULES.guest_ids,
    key_account_ids: Sequence[str] = _DEFAULTS.key_account_ids,
    max_amount: float | None = _DEFAULTS.max_amount,
) -> pd.DataFrame:
    """Forecast each customer's next `horizon_days` days, with the same results as the DAG.

    `horizon_days` is from 7 to 366. The other arguments are as for `fit_segments`.

    Returns:
        The rows of `geoab.customer_values` without market and as_of, sorted by user_id. Its
        `attrs` hold the published `method`, the held-out `scores` of each method, as in
        `geoab.customer_value_scores`, and the `diagnostics`.

    Raises:
        DataError: An argument is invalid, or the bookings cannot support the horizon.

    Warns:
        OutlierWarning: Placeholder ids or rows with outlying amounts were excluded.
    """
    arguments = _DEFAULT_RULES.model_dump() | locals()
    options = validate_options(ValueOptions, arguments)
    rules = validate_options(FeatureRules, arguments)
    validate_timezone(timezone)
    aggregator = create_frame_aggregator(bookings, (), as_of=as_of, timezone=timezone, rules=rules)
    aggregator, outliers = screen_bookings(aggregator, options)
    warn_about_outliers(outliers)

    booking_days = extract_booking_days(aggregator)
    coverage = Coverage.from_booking_days(booking_days)
    if shortfall := coverage.describe_shortfall(aggregator.window.date, options.horizon_days):
        raise DataError(shortfall)
    sample = select_value_sample(booking_days)
    scores = stages.backtest_value(sample, coverage, options.horizon_days).scores
    method = get_published_method(scores)
    model = stages.fit_value(sample, coverage, method, options.horizon_days)
    values = stages.score_value(booking_days, coverage, model)
    messages: dict[str, str] = {}
    for diagnostic in iterate_value_diagnostics(scores, coverage, aggregator.window.date):
        code = diagnostic.code
        messages[code] = f"{messages.get(code, '')} {diagnostic.describe()}".lstrip()
    # Plain data, because pandas copies `attrs` and saves them as JSON.
    values.attrs = {"method": method, "scores": scores.to_dict("records"), "diagnostics": messages}
    return values
