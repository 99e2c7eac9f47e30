"""Settings of the segments pipeline and of its Python API."""

from typing import Literal, Self

from pydantic import Field, field_serializer, model_validator

from geoab_tasks.config.base import Cron, Settings, Share

MAX_K, MAX_CATEGORIES = 30, 20


class FeatureRules(Settings):
    """The feature definitions. Changing any of them starts a new reference model."""

    history_days: int = Field(730, ge=14, le=36_500)
    """Length of the booking history, in days. A customer with no booking in it is excluded."""
    min_bookings: int = Field(1, ge=1)
    """Customers with fewer bookings are excluded. 2 excludes one-time customers."""
    refunds: Literal["subtract", "ignore"] = "subtract"
    """Whether negative amounts and refunded_amount reduce a customer's spend. A negative amount
    never counts as a booking."""
    zero_amounts: Literal["count", "ignore"] = "count"
    """Whether a row with a zero or missing amount counts as a booking."""
    guest_ids: tuple[str, ...] = ()
    """Placeholder user ids, such as "guest". They are excluded, as blank ids always are."""
    rare_share: Share = 0.03
    """Levels of a category with less than this share of the bookings are pooled."""
    dominant_share: float = Field(0.85, gt=0.5, le=1)
    """A category whose top level has this share of the bookings is reduced to that level and
    the rest."""
    max_correlation: float = Field(0.9, gt=0, le=1)
    """Of two features with at least this absolute rank correlation, only the first is used."""


class OutlierRules(Settings):
    """The overrides of outlier detection. Changing them keeps the reference model."""

    key_account_ids: tuple[str, ...] = ()
    """User ids of genuine customers, which are never excluded as placeholder ids."""
    max_amount: float | None = Field(None, gt=0)
    """Rows whose amount or refunded_amount has a larger magnitude are excluded. By default, the
    limit is derived from the other customers' amounts."""

    @field_serializer("key_account_ids", when_used="json")
    def _omit_user_ids(self, _: tuple[str, ...]) -> tuple[str, ...]:
        """A run stores its settings as JSON, where `geoab erase` would not find the ids."""
        return ()


class SegmentOptions(OutlierRules, FeatureRules):
    """The options that the DAG and `fit_segments` share."""

    min_k: int = Field(3, ge=2, le=MAX_K)
    """The minimum number of segments to try."""
    max_k: int = Field(15, ge=2, le=MAX_K)
    """The maximum number of segments to try."""
    k: int | None = Field(None, ge=2, le=MAX_K)
    """A fixed number of segments. By default, it is selected from min_k to max_k."""
    small_share: Share = 0.05
    """A segment with less than this share of the customers counts against its K."""
    backtest_days: int = Field(91, ge=7, le=3650)
    """The backtest assigns segments this many days before `as_of`, and measures later bookings."""
    seed: int = Field(0, ge=0)
    """Seeds the k-means starts and the samples."""

    @model_validator(mode="after")
    def _validate_k_range(self) -> Self:
        if self.min_k > self.max_k:
            raise ValueError(f"min_k ({self.min_k}) is above max_k ({self.max_k})")
        return self

    @property
    def rules(self) -> FeatureRules:
        return FeatureRules(**self.model_dump(include=set(FeatureRules.model_fields)))


class ValueOptions(OutlierRules):
    """The options that the DAG and `predict_value` share."""

    horizon_days: int = Field(91, ge=7, le=366)
    """Customer value is forecast for this many days from `as_of`. It requires about twice as many
    days of bookings."""


class Segments(ValueOptions, SegmentOptions):
    """The `[markets.NAME.segments]` table."""

    schedule: Cron = "0 4 * * 1"
    """When the DAG runs, in the market's time zone."""
    categories: tuple[str, ...] | None = Field(None, max_length=MAX_CATEGORIES)
    """The categorical columns to use. By default, all that the bookings source has."""
    max_stale_days: int = Field(35, ge=0)
    """The run fails if more days than this before `as_of` have no booking at all."""
    retention_days: int = Field(400, ge=1)
    """Per-customer rows are deleted from runs more than this many days older than the newest."""
    shard_customers: int = Field(500_000, ge=100)
    """The maximum number of customers in one `score` or `score_value` task."""
