"""The values that the segments DAG's tasks exchange, in the order in which they are written."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact
from geoab_tasks.segments.features.categories import Category
from geoab_tasks.segments.features.outliers import OutlierSummary
from geoab_tasks.segments.features.transformer import FeatureTransformer
from geoab_tasks.segments.modeling.candidates import CentersByK
from geoab_tasks.segments.modeling.reference import ReferenceState
from geoab_tasks.segments.modeling.selection import ModelSelection
from geoab_tasks.segments.serialization import with_stored_keys
from geoab_tasks.segments.value.coverage import Coverage


@with_stored_keys
@dataclass(frozen=True)
class ExtractMetadata:
    categories: tuple[Category, ...]
    # The source's other columns, each with the reason that it is not used.
    unused_columns: Annotated[dict[str, str], Field(alias="unused")]
    shard_count: Annotated[int, Field(alias="shards")]
    undated_refund_count: int = 0
    outliers: OutlierSummary = field(default_factory=OutlierSummary)


_COUNT_COLUMNS = ("user_id", "bookings", "recency", "revenue", "reason")
_BOOKING_DAY_COLUMNS = ("user_id", "day", "bookings", "revenue")
_K_SCORE_COLUMNS = ("k", "sse", "r_squared", "ccc", "small_segments", "silhouette", "stability")

# extract. `runs.input_hash` covers their content, including JSON keys, in the order of their names.
EXTRACT_METADATA = JsonArtifact("extracted", ExtractMetadata)
REFERENCE_STATE = JsonArtifact("anchor", ReferenceState)
CUSTOMER_COUNTS = FrameArtifact("counts", _COUNT_COLUMNS)  # keyed by shard
TRAINING_SAMPLE = FrameArtifact("sample", _COUNT_COLUMNS)
BACKTEST_COUNTS = FrameArtifact(
    "earlier_counts", (*_COUNT_COLUMNS, "later_bookings", "later_spent")
)
DUPLICATE_BOOKINGS = FrameArtifact("duplicate_bookings", ("example", "total"))
VALUE_COVERAGE = JsonArtifact("value_coverage", Coverage)
BOOKING_DAYS = FrameArtifact("booking_days", _BOOKING_DAY_COLUMNS)  # keyed by shard
VALUE_SAMPLE = FrameArtifact("value_sample", _BOOKING_DAY_COLUMNS)

# transform
TRANSFORMER = JsonArtifact("transformer", FeatureTransformer)

# cluster
CANDIDATE_CENTERS = JsonArtifact("candidate_centers", CentersByK)
CANDIDATE_SCORES = FrameArtifact("candidate_scores", _K_SCORE_COLUMNS)

# choose_k
SELECTION = JsonArtifact("selection", ModelSelection)

# score. All are keyed by shard, and the first two are named for their published tables.
ASSIGNMENTS = FrameArtifact("segment_assignments", ("user_id", "segment_id"))
EXCLUSIONS = FrameArtifact("segment_exclusions", ("user_id", "reason"))
SEGMENT_SUMS = FrameArtifact(
    "segment_sums", ("segment_id", "feature", "total", "sum_of_squares", "customers", "revenue")
)

# profile. The frames are named for their published tables.
SEGMENTS = FrameArtifact("segments", ("segment_id", "name", "customers", "revenue"))
PROFILES = FrameArtifact("segment_profiles", ("segment_id", "feature", "mean", "z_score"))
FEATURES = FrameArtifact("segment_features", ("feature", "left_out_because", "drift"))
K_SCORES = FrameArtifact("segment_k_scores", (*_K_SCORE_COLUMNS, "is_chosen"))
BACKTEST = FrameArtifact("segment_backtests", ("segment_id", "customers", "rebooked_share"))
MIGRATION = FrameArtifact("segment_migrations", ("from_segment_id", "to_segment_id", "customers"))
MODEL = FrameArtifact(
    "segment_models", ("k", "has_structure", "reference_as_of", "signature", "model")
)
SUMMARY_TABLES = (SEGMENTS, PROFILES, FEATURES, K_SCORES, BACKTEST, MIGRATION, MODEL)
# The REFERENCE_STATE that the tables were computed from. It is written after them.
APPLIED_REFERENCE_STATE = JsonArtifact("applied_reference_state", ReferenceState)

# The value tasks. Each frame is named for its published table, and is empty without a forecast.
VALUE_SCORES = FrameArtifact("customer_value_scores", ("method", "deviance", "is_published"))
VALUE_DECILES = FrameArtifact("customer_value_deciles", ("method", "decile", "revenue"))
VALUE_MODEL = FrameArtifact("customer_value_models", ("method", "horizon_days", "model"))
CUSTOMER_VALUES = FrameArtifact("customer_values", ("user_id", "value_tier"))  # keyed by shard
SEGMENT_VALUES = FrameArtifact("segment_values", ("segment_id", "value_tier", "customers"))
VALUE_TABLES = (VALUE_SCORES, VALUE_DECILES, VALUE_MODEL, SEGMENT_VALUES)
