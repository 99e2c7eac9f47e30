"""The task that publishes all tables."""

import logging

from geoab_tasks.runs.publish import open_partition
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.segments.modeling.diagnostics import iterate_diagnostics
from geoab_tasks.segments.modeling.reference import ReferenceState
from geoab_tasks.segments.pipeline.artifacts import (
    APPLIED_REFERENCE_STATE,
    ASSIGNMENTS,
    CUSTOMER_VALUES,
    EXCLUSIONS,
    EXTRACT_METADATA,
    FEATURES,
    REFERENCE_STATE,
    SELECTION,
    SUMMARY_TABLES,
    VALUE_TABLES,
)
from geoab_tasks.segments.pipeline.references import (
    insert_allocations,
    insert_reference,
    load_reference_state,
    write_reference_state,
)
from geoab_tasks.segments.pipeline.shards import iterate_shards
from geoab_tasks.segments.pipeline.tasks.segmentation import choose_k, profile, score
from geoab_tasks.segments.pipeline.tasks.valuation import profile_value
from geoab_tasks.warehouse.statements import load_sql

log = logging.getLogger(__name__)


class _ReferenceConflictError(Exception):
    """Rolls back a publish whose new segment ids conflict with what another run has published."""

    def __init__(self, current_state: ReferenceState) -> None:
        super().__init__()
        self.current_state = current_state


@declare_task(
    reads=[
        EXTRACT_METADATA,
        SELECTION,
        ASSIGNMENTS,
        EXCLUSIONS,
        CUSTOMER_VALUES,
        *SUMMARY_TABLES,
        *VALUE_TABLES,
        APPLIED_REFERENCE_STATE,
    ],
    writes=[REFERENCE_STATE],
)
def publish(run: Run) -> None:
    """Publish the tables, with optimistic concurrency control on the market's segment ids.

    If this run allocates ids, and the market's ids or reference have changed since `extract`, it
    rolls back, recomputes its ids without holding the lock, and tries again.
    """
    while True:
        reference_state = run.read_json(REFERENCE_STATE)
        # Comparing staged values lets a task retry complete an interrupted recomputation.
        if run.read_json(APPLIED_REFERENCE_STATE) != reference_state:
            for arguments in choose_k(run):
                score(run, **arguments)
            profile_value(run)
            profile(run)  # last, because it marks the recomputation as complete
        try:
            _publish_tables(run, reference_state)
        except _ReferenceConflictError as conflict:
            log.info("The market's segment ids changed after extract. Recomputing this run's ids.")
            write_reference_state(run, conflict.current_state)
        else:
            return


def _publish_tables(run: Run, reference_state: ReferenceState) -> None:
    """Write all tables in one locked transaction, or raise _ReferenceConflictError."""
    selection, market = run.read_json(SELECTION), run.market.name
    diagnostics = list(iterate_diagnostics(selection, reference_state, run.read_frame(FEATURES)))
    is_new_reference = reference_state.model is None
    new_ids = [
        segment_id
        for segment_id in selection.model.segment_ids
        if segment_id >= reference_state.next_segment_id
    ]
    retention = run.keys | {"retention_days": run.market.segments.retention_days}
    with open_partition(run) as partition:
        connection = partition.connection
        if new_ids:
            current_state = load_reference_state(connection, market, selection.model.signature)
            if current_state != reference_state:
                raise _ReferenceConflictError(current_state)
        for artifact in (*SUMMARY_TABLES, *VALUE_TABLES):
            partition.replace(artifact.name, run.read_frame(artifact))
        for artifact in (ASSIGNMENTS, EXCLUSIONS, CUSTOMER_VALUES):
            partition.replace(artifact.name, iterate_shards(run, artifact))
            connection.execute(load_sql("segments/delete_expired", table=artifact.name), retention)
        if new_ids:
            insert_allocations(connection, market, run.window.date, new_ids)
        if is_new_reference:
            reason = "first run" if reference_state.next_segment_id == 1 else "features changed"
            insert_reference(connection, market, run.window.date, reason)
        for diagnostic in diagnostics:
            run.add_diagnostic(diagnostic)
