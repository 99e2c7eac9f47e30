"""Sums the counts by map node and value, for the test of a preference within a cluster."""

from geoab_tasks.site.arrays import sum_by_group
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.visitors.kohonen import NODE_COUNT
from geoab_tasks.site.visitors.preferences import SlotCounts


def sum_by_slot(node_counts: ConversionCounts) -> list[SlotCounts]:
    """Return the counts of each slot that has a known value in `node_counts`."""
    slot_counts = []
    for slot, codes in enumerate(node_counts.pages.T):
        is_known = node_counts.has_slot(slot)
        if size := codes[is_known].max(initial=-1) + 1:
            cells = (node_counts.groups * size + codes)[is_known]
            totals = (
                sum_by_group(cells, column[is_known], NODE_COUNT * size).reshape(-1, size)
                for column in (node_counts.exposure, node_counts.conversions)
            )
            slot_counts.append(SlotCounts(*totals))
    return slot_counts
