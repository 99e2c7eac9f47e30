"""The warnings of a segments run: weak structure, changed ids and feature drift."""

from collections.abc import Iterator

import pandas as pd

from geoab_tasks.config.segments import MAX_K
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.formatting import format_list
from geoab_tasks.segments.modeling.model import SegmentModel
from geoab_tasks.segments.modeling.reference import ReferenceState
from geoab_tasks.segments.modeling.selection import ModelSelection

NO_STRUCTURE_MESSAGE = (
    "The customers show no natural groups. These segments divide one continuous population: they "
    "can rank customers, but customers on either side of a boundary are similar."
)
_MIN_REPORTED_DRIFT = 0.5  # standard deviations


def iterate_diagnostics(
    selection: ModelSelection, reference_state: ReferenceState, feature_summary: pd.DataFrame
) -> Iterator[Diagnostic]:
    """Yield the run's warnings. `feature_summary` has the rows of `geoab.segment_features`."""
    if not selection.structure.has_structure:
        yield Diagnostic("no_structure", "warning", NO_STRUCTURE_MESSAGE)
    elif not selection.structure.determines_k:
        yield Diagnostic(
            "weak_structure",
            "warning",
            "Only one group stands apart. The other segments divide one continuous population.",
        )
    if reference := reference_state.model:
        yield from _compare_segment_ids(selection.model, reference)
        yield from _detect_drift(feature_summary, reference)
    elif reference_state.next_segment_id > 1:
        yield Diagnostic(
            "new_reference",
            "warning",
            "The categories or feature rules have changed, or the reference was withdrawn, so "
            "this run is a new reference. Its segments are numbered from "
            f"{reference_state.next_segment_id}, and match no earlier ones.",
        )


def _compare_segment_ids(model: SegmentModel, reference: SegmentModel) -> Iterator[Diagnostic]:
    segment_ids, reference_ids = set(model.segment_ids), set(reference.segment_ids)
    if removed_ids := sorted(reference_ids - segment_ids):
        yield Diagnostic(
            "segments_removed",
            "warning",
            "Segments of the reference model that have no match in this run: "
            f"{format_list(removed_ids, MAX_K, keep_order=True)}.",
        )
    if added_ids := sorted(segment_ids - reference_ids):
        yield Diagnostic(
            "segments_added",
            "warning",
            "Segments that are not in the reference model: "
            f"{format_list(added_ids, MAX_K, keep_order=True)}. They keep these ids in later "
            "runs, and no other segment gets them. Check whether your campaigns should cover them.",
        )


def _detect_drift(feature_summary: pd.DataFrame, reference: SegmentModel) -> Iterator[Diagnostic]:
    drifted = feature_summary[feature_summary["drift"].abs() >= _MIN_REPORTED_DRIFT]
    if len(drifted):
        drifts = (f"{row.feature} ({row.drift:+.1f})" for row in drifted.itertuples())
        yield Diagnostic(
            "feature_drift",
            "warning",
            f"Customers have drifted since the reference model of {reference.as_of}, in standard "
            f"deviations: {format_list(drifts, keep_order=True)}. If the change is permanent, pin "
            "a newer run.",
        )
