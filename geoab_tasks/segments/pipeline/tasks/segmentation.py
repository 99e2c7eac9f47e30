"""The tasks that fit, assign and profile the segments."""

import pandas as pd

from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.segments import stages
from geoab_tasks.segments.pipeline.artifacts import (
    APPLIED_REFERENCE_STATE,
    ASSIGNMENTS,
    BACKTEST,
    BACKTEST_COUNTS,
    CANDIDATE_CENTERS,
    CANDIDATE_SCORES,
    CUSTOMER_COUNTS,
    EXCLUSIONS,
    EXTRACT_METADATA,
    FEATURES,
    K_SCORES,
    MIGRATION,
    MODEL,
    PROFILES,
    REFERENCE_STATE,
    SEGMENT_SUMS,
    SEGMENTS,
    SELECTION,
    SUMMARY_TABLES,
    TRAINING_SAMPLE,
    TRANSFORMER,
)
from geoab_tasks.segments.pipeline.shards import iterate_shards


@declare_task(reads=[EXTRACT_METADATA, TRAINING_SAMPLE], writes=[TRANSFORMER])
def transform(run: Run) -> None:
    """Screen the features, and fit their transforms."""
    transformer = stages.transform_features(
        run.read_frame(TRAINING_SAMPLE),
        run.read_json(EXTRACT_METADATA).categories,
        run.market.segments.rules,
    )
    run.write_json(TRANSFORMER, transformer)


@declare_task(reads=[TRAINING_SAMPLE, TRANSFORMER], writes=[CANDIDATE_CENTERS, CANDIDATE_SCORES])
def cluster(run: Run) -> None:
    """Fit and score k-means for each K."""
    candidates = stages.cluster_customers(
        run.read_frame(TRAINING_SAMPLE), run.read_json(TRANSFORMER), run.market.segments
    )
    run.write_json(CANDIDATE_CENTERS, candidates.centers_by_k)
    run.write_frame(CANDIDATE_SCORES, candidates.k_scores)


@declare_task(
    reads=[
        EXTRACT_METADATA,
        REFERENCE_STATE,
        TRAINING_SAMPLE,
        TRANSFORMER,
        CANDIDATE_CENTERS,
        CANDIDATE_SCORES,
    ],
    writes=[SELECTION],
)
def choose_k(run: Run) -> list[dict[str, int]]:
    """Select K and build its model. Return the keyword arguments of each mapped `score` task."""
    metadata = run.read_json(EXTRACT_METADATA)
    selection = stages.choose_k(
        run.read_frame(TRAINING_SAMPLE),
        metadata.categories,
        run.read_json(TRANSFORMER),
        stages.Candidates(run.read_json(CANDIDATE_CENTERS), run.read_frame(CANDIDATE_SCORES)),
        options=run.market.segments,
        as_of=run.window.date,
        reference_state=run.read_json(REFERENCE_STATE),
    )
    run.write_json(SELECTION, selection)
    return [{"shard": shard} for shard in range(metadata.shard_count)]


@declare_task(reads=[CUSTOMER_COUNTS, SELECTION], writes=[ASSIGNMENTS, EXCLUSIONS, SEGMENT_SUMS])
def score(run: Run, shard: int) -> None:
    """Assign one shard of customers to segments."""
    scored = stages.score_customers(
        run.read_frame(CUSTOMER_COUNTS.with_key(shard)), run.read_json(SELECTION).model
    )
    run.write_frame(ASSIGNMENTS.with_key(shard), scored.assignments)
    run.write_frame(EXCLUSIONS.with_key(shard), scored.exclusions)
    run.write_frame(SEGMENT_SUMS.with_key(shard), scored.sums)


@declare_task(
    reads=[
        EXTRACT_METADATA,
        REFERENCE_STATE,
        TRAINING_SAMPLE,
        BACKTEST_COUNTS,
        CANDIDATE_SCORES,
        SELECTION,
        ASSIGNMENTS,
        SEGMENT_SUMS,
    ],
    writes=[*SUMMARY_TABLES, APPLIED_REFERENCE_STATE],
)
def profile(run: Run) -> None:
    """Compute the summary tables from all shards."""
    selection, reference_state = run.read_json(SELECTION), run.read_json(REFERENCE_STATE)
    tables = stages.profile_segments(
        selection,
        shard_sums=iterate_shards(run, SEGMENT_SUMS),
        assignments=pd.concat(iterate_shards(run, ASSIGNMENTS)),
        sample=run.read_frame(TRAINING_SAMPLE),
        backtest_counts=run.read_frame(BACKTEST_COUNTS),
        k_scores=run.read_frame(CANDIDATE_SCORES),
        reference=reference_state.model,
        options=run.market.segments,
    )
    model_row = {
        "k": selection.model.k,
        "has_structure": selection.structure.has_structure,
        "reference_as_of": (reference_state.model or selection.model).as_of,
        "signature": selection.model.signature,
        "model": selection.model.to_json(),
    }
    run.write_frame(SEGMENTS, tables.segments)
    run.write_frame(PROFILES, tables.profiles)
    run.write_frame(FEATURES, tables.features)
    run.write_frame(K_SCORES, tables.k_scores)
    run.write_frame(BACKTEST, tables.backtest)
    run.write_frame(MIGRATION, tables.migration)
    run.write_frame(MODEL, pd.DataFrame([model_row]))
    run.write_json(APPLIED_REFERENCE_STATE, reference_state)
