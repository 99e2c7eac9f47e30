"""The tasks that read and validate the bookings."""

import bisect
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from geoab_tasks.runs.artifacts import FrameArtifact
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.runs.user_suites import USER_SUITE_RESULTS
from geoab_tasks.runs.working_dates import record_working_dates
from geoab_tasks.segments.extraction import CustomerData, extract_counts
from geoab_tasks.segments.features.eligibility import MIN_CUSTOMERS
from geoab_tasks.segments.modeling.model import compute_signature
from geoab_tasks.segments.pipeline.artifacts import (
    BACKTEST_COUNTS,
    BOOKING_DAYS,
    CUSTOMER_COUNTS,
    DUPLICATE_BOOKINGS,
    EXTRACT_METADATA,
    REFERENCE_STATE,
    TRAINING_SAMPLE,
    VALUE_COVERAGE,
    VALUE_SAMPLE,
    ExtractMetadata,
)
from geoab_tasks.segments.pipeline.as_of_search import find_working_dates
from geoab_tasks.segments.pipeline.extraction import (
    copy_to_memory,
    create_source_aggregator,
    select_category_columns,
)
from geoab_tasks.segments.pipeline.references import load_reference_state, write_reference_state
from geoab_tasks.segments.pipeline.shards import iterate_shards
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.segments.value.extraction import (
    extract_booking_days,
    list_split_days,
    select_value_sample,
)
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.warehouse.time_ranges import TimeRange

_Frames = Iterator[tuple[FrameArtifact, pd.DataFrame]]


@declare_task(
    writes=[
        EXTRACT_METADATA,
        REFERENCE_STATE,
        CUSTOMER_COUNTS,
        TRAINING_SAMPLE,
        BACKTEST_COUNTS,
        DUPLICATE_BOOKINGS,
        VALUE_COVERAGE,
        BOOKING_DAYS,
        VALUE_SAMPLE,
    ]
)
def extract(run: Run, sources: Sources) -> None:
    """Load the reference state, and aggregate the bookings per customer."""
    settings, bookings = run.market.segments, sources.require("bookings")
    category_columns, unused_columns = select_category_columns(bookings, settings.categories)
    signature = compute_signature(settings.rules, category_columns)
    with run.store.connect() as connection:
        reference_state = load_reference_state(connection, run.market.name, signature)
    aggregator = create_source_aggregator(
        sources, bookings, category_columns, window=run.window, rules=settings.rules
    )
    read_days = max(aggregator.value_history_days, settings.history_days + settings.backtest_days)
    time_range = TimeRange(run.window.get_start(read_days), run.window.cutoff, with_undated=True)
    sources.set_run_range(bookings, time_range)
    data = extract_counts(
        copy_to_memory(aggregator, sources, bookings, time_range),
        reference=reference_state.model,
        options=settings,
    )
    if len(data.sample) < MIN_CUSTOMERS and (
        dates := find_working_dates(sources, aggregator, settings)
    ):
        record_working_dates(run, dates)

    shard_starts = range(0, max(len(data.counts), 1), settings.shard_customers)
    frames = itertools.chain(
        _iterate_count_frames(data, shard_starts), _extract_value_frames(run, data, shard_starts)
    )
    # The counts are encoded and written while this thread extracts the booking days.
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda item: run.write_frame(*item), frames))
    run.write_frame(DUPLICATE_BOOKINGS, sources.find_duplicate_keys(bookings))
    undated_refund_count = sources.count_undated_refunds(
        bookings, start=run.window.get_start(settings.history_days), cutoff=run.window.cutoff
    )
    metadata = ExtractMetadata(
        data.categories, unused_columns, len(shard_starts), undated_refund_count, data.outliers
    )
    run.write_json(EXTRACT_METADATA, metadata)
    write_reference_state(run, reference_state)


@declare_task(reads=[EXTRACT_METADATA, CUSTOMER_COUNTS, DUPLICATE_BOOKINGS, USER_SUITE_RESULTS])
def validate(run: Run) -> None:
    """Run the validation suite. Raise DataError if a check fails."""
    # Great Expectations takes seconds to import.
    from geoab_tasks.runs.audit import audit_extraction
    from geoab_tasks.segments.pipeline.suites import VALIDATED_COLUMNS, build_booking_checks

    metadata = run.read_json(EXTRACT_METADATA)
    checks = build_booking_checks(
        pd.concat(iterate_shards(run, CUSTOMER_COUNTS, VALIDATED_COLUMNS), ignore_index=True),
        run.read_frame(DUPLICATE_BOOKINGS),
        undated_refund_count=metadata.undated_refund_count,
        outliers=metadata.outliers,
        market=run.market,
        window=run.window,
    )
    audit_extraction(run, checks)


def _iterate_count_frames(data: CustomerData, shard_starts: range) -> _Frames:
    for shard, start in enumerate(shard_starts):
        yield CUSTOMER_COUNTS.with_key(shard), data.counts.iloc[start : start + shard_starts.step]
    yield TRAINING_SAMPLE, data.sample
    yield BACKTEST_COUNTS, data.backtest_counts


def _extract_value_frames(run: Run, data: CustomerData, shard_starts: range) -> _Frames:
    """Stage the coverage, and yield the booking days, in the same shards as the counts."""
    split_days = list_split_days(data.counts, data.aggregator.value_history_days)
    booking_days = extract_booking_days(data.aggregator, split_days)
    run.write_json(VALUE_COVERAGE, Coverage.from_booking_days(booking_days))
    yield VALUE_SAMPLE, select_value_sample(booking_days)
    # Both frames are sorted by user_id, with the null id of the guests last.
    user_ids = booking_days["user_id"].array
    first_rows = [
        len(user_ids) if pd.isna(first_id) else bisect.bisect_left(user_ids, first_id)
        for first_id in data.counts["user_id"].iloc[shard_starts[1:]]
    ]
    for shard, (start, stop) in enumerate(itertools.pairwise([0, *first_rows, len(user_ids)])):
        yield BOOKING_DAYS.with_key(shard), booking_days.iloc[start:stop]
