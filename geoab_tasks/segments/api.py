"""The Python API, which runs the DAG's stages in memory on a DataFrame of bookings."""

import datetime as dt
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from geoab_tasks.config.base import Settings, TimeZone
from geoab_tasks.config.segments import FeatureRules, OutlierRules, SegmentOptions
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError, describe_validation_errors
from geoab_tasks.segments import stages
from geoab_tasks.segments.duckdb_adapter import create_frame_aggregator
from geoab_tasks.segments.extraction import extract_counts
from geoab_tasks.segments.features.eligibility import (
    MIN_CUSTOMERS,
    describe_too_few_customers,
    select_eligible,
)
from geoab_tasks.segments.features.outliers import OutlierSummary, screen_bookings
from geoab_tasks.segments.modeling.diagnostics import NO_STRUCTURE_MESSAGE
from geoab_tasks.segments.modeling.model import SegmentModel, compute_signature
from geoab_tasks.segments.modeling.reference import ReferenceState

_DEFAULTS = SegmentOptions()
_Options = TypeVar("_Options", bound=Settings)


class NoStructureWarning(UserWarning):
    """The segments divide one continuous population, and are not natural groups."""


class OutlierWarning(UserWarning):
    """Placeholder ids or rows with outlying amounts were excluded."""


class Model(SegmentModel):
    """A fitted model that can also assign customers from raw bookings, by means of DuckDB."""

    def assign(
        self,
        bookings: pd.DataFrame,
        *,
        as_of: dt.date | str,
        timezone: str | None = None,
        key_account_ids: Sequence[str] = _DEFAULTS.key_account_ids,
        max_amount: float | None = _DEFAULTS.max_amount,
    ) -> pd.DataFrame:
        """Return user_id and segment_id for each eligible customer, without refitting.

        The arguments are as for `fit_segments`. `bookings` must hold each customer's full history.

        Raises:
            DataError: `bookings` lacks a column of the model, or has invalid values.

        Warns:
            OutlierWarning: Placeholder ids or rows with outlying amounts were excluded.
        """
        outlier_rules = validate_options(OutlierRules, locals())
        category_names = [category.column for category in self.categories]
        aggregator = create_frame_aggregator(
            bookings, category_names, as_of=as_of, timezone=timezone, rules=self.rules
        )
        # A batch in which every amount exceeds the model's limit has a scale of its own.
        for known_high_amount in (self._get_high_value("monetary"), 0.0):
            screened, outliers = screen_bookings(
                aggregator,
                outlier_rules,
                known_high_amount=known_high_amount,
                known_high_bookings=self._get_high_value("frequency"),
            )
            counts = screened.aggregate_customers(self.categories)
            if counts["bookings"].any():
                break
        warn_about_outliers(outliers)
        return self.assign_counts(select_eligible(counts))

    def _get_high_value(self, feature_name: str) -> float:
        """Return the training sample's 99.9% quantile, or the mean of a dropped feature."""
        if scaler := self.transformer.scalers.get(feature_name):
            return scaler.curve.high
        return self.feature_moments.get(feature_name, (0.0, 0.0))[0]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of `fit_segments`. Each frame is a published table, without market and as_of."""

    k: int
    has_structure: bool
    segments: pd.DataFrame  # geoab.segments
    assignments: pd.DataFrame = field(repr=False)  # geoab.segment_assignments
    profiles: pd.DataFrame = field(repr=False)  # geoab.segment_profiles
    left_out: pd.DataFrame = field(repr=False)  # geoab.segment_exclusions
    features: pd.DataFrame = field(repr=False)  # geoab.segment_features
    k_scores: pd.DataFrame = field(repr=False)  # geoab.segment_k_scores
    backtest: pd.DataFrame = field(repr=False)  # geoab.segment_backtests
    migration: pd.DataFrame = field(repr=False)  # geoab.segment_migrations
    model: Model = field(repr=False)
    outliers: tuple[Diagnostic, ...] = field(repr=False)  # one per OutlierWarning
    # Not a part of `model`, whose JSON must contain no customer's id.
    _outlier_rules: OutlierRules = field(repr=False)

    def assign(
        self, bookings: pd.DataFrame, *, as_of: dt.date | str, timezone: str | None = None
    ) -> pd.DataFrame:
        """Assign known or new customers as of any date, with the fit's outlier overrides.

        See `Model.assign`.
        """
        overrides = {name: getattr(self._outlier_rules, name) for name in OutlierRules.model_fields}
        return self.model.assign(bookings, as_of=as_of, timezone=timezone, **overrides)


def fit_segments(
    bookings: pd.DataFrame,
    *,
    as_of: dt.date | str,
    categories: Sequence[str] = (),
    timezone: str | None = None,
    reference: Segmentation | Model | None = None,
    history_days: int = _DEFAULTS.history_days,
    min_bookings: int = _DEFAULTS.min_bookings,
    refunds: Literal["subtract", "ignore"] = _DEFAULTS.refunds,
    zero_amounts: Literal["count", "ignore"] = _DEFAULTS.zero_amounts,
    guest_ids: Sequence[str] = _DEFAULTS.guest_ids,
    rare_share: float = _DEFAULTS.rare_share,
    dominant_share: float = _DEFAULTS.dominant_share,
    max_correlation: float = _DEFAULTS.max_correlation,
    key_account_ids: Sequence[str] = _DEFAULTS.key_account_ids,
    max_amount: float | None = _DEFAULTS.max_amount,
    min_k: int = _DEFAULTS.min_k,
    max_k: int = _DEFAULTS.max_k,
    k: int | None = _DEFAULTS.k,
    small_share: float = _DEFAULTS.small_share,
    backtest_days: int = _DEFAULTS.backtest_days,
    seed: int = _DEFAULTS.seed,
) -> Segmentation:
    """Segment customers by their bookings before `as_of`, with the same results as the DAG.

    The parameters from `history_days` on are the fields of `SegmentOptions`, which defines their
    defaults and ranges.

    Args:
        bookings: One row per booking, with user_id, booked_at and the `categories`. amount,
            booking_id, cancelled_at, refunded_amount and refunded_at are optional.
        as_of: Only bookings before this date's local midnight are used.
        categories: The names of up to 20 categorical columns.
        timezone: The IANA zone to convert zone-aware timestamps to; by default, that of
            booked_at. Naive timestamps are taken as local.
        reference: An earlier result or model, whose segment ids are kept.
        history_days: The length of the booking history, in days.
        min_bookings: Customers with fewer bookings are excluded.
        refunds: Whether refunds reduce a customer's spend.
        zero_amounts: Whether a row with a zero or missing amount is a booking.
        guest_ids: Placeholder user ids, which are excluded like blank ids.
        rare_share: Levels with a smaller fraction of the bookings are pooled.
        dominant_share: A category whose top level has this fraction is made binary.
        max_correlation: The absolute rank correlation at which a feature is dropped.
        key_account_ids: User ids that are never excluded as placeholder ids.
        max_amount: A fixed limit on the magnitude of amounts, in place of the detected one.
        min_k: The lowest K to try.
        max_k: The highest K to try.
        k: A fixed number of segments, in place of the automatic choice.
        small_share: A segment with a smaller fraction of the customers counts against its K.
        backtest_days: The number of days from the backtest's cutoff to `as_of`.
        seed: Seeds the k-means starts and the samples.

    Raises:
        DataError: An argument is invalid, `reference` has different feature definitions, or the
            eligible customers are too few or too similar to segment.

    Warns:
        NoStructureWarning: The customers form no natural groups.
        OutlierWarning: Placeholder ids or rows with outlying amounts were excluded.
    """
    options = validate_options(SegmentOptions, locals())
    validate_timezone(timezone)
    reference = reference.model if isinstance(reference, Segmentation) else reference
    if reference:
        _validate_reference(reference, options.rules, categories)
    aggregator = create_frame_aggregator(
        bookings, categories, as_of=as_of, timezone=timezone, rules=options.rules
    )

    data = extract_counts(aggregator, reference=reference, options=options)
    warn_about_outliers(data.outliers)
    if len(data.sample) < MIN_CUSTOMERS:
        raise DataError(describe_too_few_customers(data.counts, aggregator.window.date))
    transformer = stages.transform_features(data.sample, data.categories, options.rules)
    candidates = stages.cluster_customers(data.sample, transformer, options)
    selection = stages.choose_k(
        data.sample,
        data.categories,
        transformer,
        candidates,
        options=options,
        as_of=aggregator.window.date,
        reference_state=ReferenceState(model=reference),
    )
    scored = stages.score_customers(data.counts, selection.model)
    tables = stages.profile_segments(
        selection,
        shard_sums=[scored.sums],
        assignments=scored.assignments,
        sample=data.sample,
        backtest_counts=data.backtest_counts,
        k_scores=candidates.k_scores,
        reference=reference,
        options=options,
    )

    if not selection.structure.has_structure:
        warnings.warn(NO_STRUCTURE_MESSAGE, NoStructureWarning, stacklevel=2)
    return Segmentation(
        k=selection.model.k,
        has_structure=selection.structure.has_structure,
        assignments=scored.assignments,
        left_out=scored.exclusions,
        model=Model(**vars(selection.model)),
        outliers=data.outliers.diagnostics,
        _outlier_rules=options,
        **vars(tables),
    )


def warn_about_outliers(outliers: OutlierSummary) -> None:
    """Emit an OutlierWarning per diagnostic, attributed to the caller's caller."""
    for diagnostic in outliers.diagnostics:
        warnings.warn(diagnostic.describe(), OutlierWarning, stacklevel=3)


def validate_options(options_type: type[_Options], arguments: Mapping[str, Any]) -> _Options:
    """Build `options_type` from its fields in `arguments`. Raise DataError if one is invalid."""
    try:
        return options_type(**{name: arguments[name] for name in options_type.model_fields})
    except ValidationError as error:
        raise DataError("; ".join(describe_validation_errors(error))) from None


def validate_timezone(timezone: str | None) -> None:
    try:
        TypeAdapter(TimeZone).validate_python(timezone or "UTC")
    except ValidationError as error:
        raise DataError("; ".join(describe_validation_errors(error, prefix=["timezone"]))) from None


def _validate_reference(
    reference: SegmentModel, rules: FeatureRules, categories: Sequence[str]
) -> None:
    if reference.signature == compute_signature(rules, set(categories)):
        return
    expected = reference.rules.model_dump()
    expected["categories"] = sorted(category.column for category in reference.categories)
    actual = rules.model_dump() | {"categories": sorted(set(categories))}
    differences = "; ".join(
        f"{name}={value!r}, but the reference has {expected[name]!r}"
        for name, value in actual.items()
        if value != expected[name]
    )
    raise DataError(
        f"reference has different feature definitions, so its ids cannot be kept: {differences}."
    )
