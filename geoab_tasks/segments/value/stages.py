"""The stages of a value forecast, in order. The DAG's tasks and `predict_value` call them."""

from collections.abc import Iterable

import pandas as pd

from geoab_tasks.segments.modeling.profiles import PUBLISHED_DECIMALS
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.segments.value.features import Method
from geoab_tasks.segments.value.model import ValueModel, fit_value_model
from geoab_tasks.segments.value.validation import Validation, validate_methods

_REVENUE_COLUMNS = ["revenue", "expected_revenue", "revenue_at_risk"]


def backtest_value(sample: pd.DataFrame, coverage: Coverage, horizon_days: int) -> Validation:
    """Score the model and its baselines on a held-out last period."""
    validation = validate_methods(coverage.build_history(sample), horizon_days)
    return Validation(
        *(_format_table(table, coverage) for table in (validation.scores, validation.deciles))
    )


def fit_value(
    sample: pd.DataFrame, coverage: Coverage, method: Method, horizon_days: int
) -> ValueModel:
    """Fit the selected method to the whole history."""
    history = coverage.build_history(sample)
    return fit_value_model(history, method, horizon_days=horizon_days, gap_days=coverage.gap_days)


def score_value(booking_days: pd.DataFrame, coverage: Coverage, model: ValueModel) -> pd.DataFrame:
    """Return the rows of `geoab.customer_values`, for all customers or one shard of them."""
    history = coverage.build_history(booking_days)
    values = model.score(history)
    values.insert(0, "user_id", booking_days["user_id"].iloc[history.first_rows].array)
    return _format_table(values, coverage)


def profile_value(shards: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> pd.DataFrame:
    """Return the rows of `geoab.segment_values`, given each shard's values and assignments."""
    parts = (values.merge(assignments, on="user_id") for values, assignments in shards)
    sums = sum_customer_values(parts, ["segment_id", "value_tier"])
    return sums.reset_index().round(PUBLISHED_DECIMALS)


def sum_customer_values(parts: Iterable[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """Sum parts of `customer_values` by `keys`, into the columns of `segment_values`."""
    part_sums = [
        part.assign(customers=1).groupby(keys).sum(numeric_only=True, min_count=1) for part in parts
    ]
    names = {"purchase_probability": "expected_buyers", "is_at_risk": "customers_at_risk"}
    return pd.concat(part_sums).groupby(keys).sum(min_count=1).rename(columns=names)


def _format_table(table: pd.DataFrame, coverage: Coverage) -> pd.DataFrame:
    if not coverage.has_amounts:
        table = table.assign(**dict.fromkeys(table.filter(_REVENUE_COLUMNS), float("nan")))
    return table.round(PUBLISHED_DECIMALS)
