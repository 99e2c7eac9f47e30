"""The usual volume and conversion rate of the most frequent groups of visits."""

from dataclasses import dataclass, field, fields
from functools import partial

import numpy as np

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.traffic.groups import ALL_VISITS

MAX_GROUPS = 500
# A period's weight falls to 1/e once this many periods and this many conversions have followed.
DECAY_PERIODS, DECAY_CONVERSIONS = 168, 200
PRIOR_CONVERSIONS = 5  # shrinks a group's rate towards the site's

_create_zeros = partial(np.zeros, 1)


@dataclass(frozen=True)
class GroupHistory:
    """One entry per group in each array, sorted by key. ALL_VISITS is always present."""

    keys: Ints = field(default_factory=lambda: np.array([ALL_VISITS]))
    # Decayed totals. `visits` and `conversions` count only what was not excluded.
    arrivals: Floats = field(default_factory=_create_zeros)
    visits: Floats = field(default_factory=_create_zeros)
    conversions: Floats = field(default_factory=_create_zeros)
    shortfall: Floats = field(default_factory=_create_zeros)  # CUSUM of missing conversions
    # Totals since the group was paused for its shortfall; zero if it is not paused.
    paused_periods: Floats = field(default_factory=_create_zeros)
    paused_visits: Floats = field(default_factory=_create_zeros)
    paused_conversions: Floats = field(default_factory=_create_zeros)

    @property
    def site_index(self) -> int:
        return int(self.keys.searchsorted(ALL_VISITS))

    def estimate_rates(self, site_rate: float) -> Floats:
        return (self.conversions + PRIOR_CONVERSIONS) / (
            self.visits + PRIOR_CONVERSIONS / site_rate
        )

    def reindex(self, keys: Ints) -> "GroupHistory":
        """Return a copy with exactly the sorted `keys`. A new key starts with zeros."""
        indices = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        is_known = self.keys[indices] == keys
        arrays = (getattr(self, entry.name)[indices] * is_known for entry in fields(self)[1:])
        return GroupHistory(keys, *arrays)

    def add_period(self, arrivals: Floats, visits: Floats, conversions: Floats) -> None:
        """Decay the totals and add a period's, in place."""
        exponent = min(1 / DECAY_PERIODS, conversions[self.site_index] / DECAY_CONVERSIONS)
        for totals, counts in (
            (self.arrivals, arrivals),
            (self.visits, visits),
            (self.conversions, conversions),
        ):
            totals[:] = np.exp(-exponent) * totals + counts

    def keep_frequent_groups(self) -> "GroupHistory":
        order = np.lexsort((-self.arrivals, self.keys != ALL_VISITS))
        return self.reindex(np.sort(self.keys[order[:MAX_GROUPS]]))
