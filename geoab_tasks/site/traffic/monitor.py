"""Compares each period's traffic with the site's history, and finds the visits to exclude.

No rule reads the holdout flag, and none excludes single outcomes, so the arms stay comparable.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import rel_entr

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.traffic.groups import ALL_VISITS, NO_GROUP, SIGNATURE_COLUMN, VisitGroups
from geoab_tasks.site.traffic.history import PRIOR_CONVERSIONS, GroupHistory

AnomalyReason = Literal["burst", "volume", "no_conversions"]

# A burst converts at more than MAX_ODDS_RATIO times the usual odds, with this evidence.
MAX_ODDS_RATIO = 4.0
MIN_LOG_LIKELIHOOD_RATIO = 12.0
SPIKE_RATIO = 3.0  # of a group's size relative to the other visits, against its usual one
MAX_GROUP_RATE = 0.9  # the limit for a group that does not spike
MAX_VALUE_RATIO = 1.5  # of a page value's rate relative to the site's, against its usual one
MAX_GROUPS_PER_PERIOD = 10
# The CUSUM tests whether conversions are at BROKEN_LEVEL or at LOW_LEVEL of the expected number.
BROKEN_LEVEL, LOW_LEVEL = 0.05, 1 / 3
SHORTFALL_THRESHOLD = 6.0  # reached after 21 expected conversions with none observed
MIN_HISTORY_CONVERSIONS = 10
MIN_LEVEL_CONVERSIONS = 20  # for a lasting low rate to become the usual one
MAX_VISITS_WITHOUT_CONVERSION = 1_000
# A period's capacity is a multiple of a high quantile of the recent periods' volumes.
CAPACITY_RATIO, CAPACITY_QUANTILE, MIN_CAPACITY = 2.0, 0.95, 300
MIN_VOLUME_PERIODS, MAX_VOLUME_PERIODS = 24, 336
BUCKET_COUNT = 1024  # A visitor's bucket is a hash of their id, modulo this.


@dataclass(frozen=True)
class Anomaly:
    reason: AnomalyReason
    group_key: int
    usual_rate: float
    mask: np.ndarray  # of the period's visits
    first_bucket: int = 0  # Visitors in lower buckets are kept.


@dataclass(frozen=True)
class TrafficMonitor:
    """`persistence` is the number of periods after which a new level becomes the usual one."""

    persistence: int
    history: GroupHistory = field(default_factory=GroupHistory)
    surge_periods: int = 0  # consecutive periods in which the whole site's rate was too high
    volumes: tuple[int, ...] = ()  # of the latest periods that had visits

    def screen_period(
        self,
        groups: VisitGroups,
        converted: np.ndarray,
        is_due: np.ndarray,
        buckets: Ints | None = None,
    ) -> tuple["TrafficMonitor", list[Anomaly]]:
        """Return the state after one period, and its anomalies, whose masks are disjoint.

        Visits that are not `is_due` may still convert, so they are no evidence of a shortfall.
        Without `buckets`, the volume is not limited.
        """
        period = _Period(self.history, groups, converted)
        history = period.history
        anomalies = period.exclude_bursts()
        capacity = math.inf if buckets is None else self._compute_capacity()
        has_surge = period.has_surge(is_over_capacity=period.kept_count > capacity)
        surge_periods = self.surge_periods + 1 if has_surge else 0
        volumes = (*self.volumes, int(min(period.kept_count, capacity)))[-MAX_VOLUME_PERIODS:]
        if surge_periods >= self.persistence:
            history.visits[:], history.conversions[:], surge_periods = 0, 0, 0
        elif surge_periods:
            anomalies.append(period.exclude_group("burst", history.site_index, period.site_rate))
        if buckets is not None and period.kept_count > capacity:
            anomalies.append(period.exclude_excess(buckets, capacity))
        anomalies += period.exclude_shortfalls(is_due, self.persistence)
        history.add_period(period.arrivals, *period.count_visits())
        history = history.keep_frequent_groups()
        return TrafficMonitor(self.persistence, history, surge_periods, volumes), anomalies

    def find_bursts(self, groups: VisitGroups, converted: np.ndarray) -> list[Anomaly]:
        """Return the bursts of an earlier period, whose visits have converted since."""
        return _Period(self.history, groups, converted).exclude_bursts()

    def _compute_capacity(self) -> float:
        if len(self.volumes) < MIN_VOLUME_PERIODS:
            return math.inf
        peak = float(np.quantile(self.volumes, CAPACITY_QUANTILE))
        return max(CAPACITY_RATIO * peak, MIN_CAPACITY)


class _Period:
    """One period's visits, from which groups are excluded one by one, and a copy of the history."""

    def __init__(self, history: GroupHistory, groups: VisitGroups, converted: np.ndarray) -> None:
        keys = np.hstack([groups.feature_keys, groups.page_keys])
        unique_keys, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        repeated_keys = unique_keys[(counts > 1) & (unique_keys != NO_GROUP)]
        self.history = history.reindex(np.union1d(history.keys, repeated_keys))
        tracked_keys = self.history.keys
        indices = tracked_keys.searchsorted(unique_keys).clip(max=len(tracked_keys) - 1)
        # An untracked group gets the index past the last.
        indices[tracked_keys[indices] != unique_keys] = len(tracked_keys)
        self._indices = indices[inverse].reshape(keys.shape)
        self._converted = converted
        self._is_kept = np.ones(len(keys), dtype=bool)
        self._is_page = self._count(self._indices[:, groups.feature_keys.shape[1] :]) > 0
        self._is_signature = self._count(self._indices[:, SIGNATURE_COLUMN]) > 0
        self._site = self.history.site_index
        self.arrivals = self._count(self._indices)

        self._has_history = self.history.conversions[self._site] >= MIN_HISTORY_CONVERSIONS
        site_totals = self.history.conversions[self._site], self.history.visits[self._site]
        self.site_rate = float((site_totals[0] + 1) / (site_totals[1] + 2))
        self._rates = self.history.estimate_rates(self.site_rate)

    @property
    def kept_count(self) -> int:
        return int(self._is_kept.sum())

    def count_visits(self, mask: np.ndarray | bool = True) -> tuple[Floats, Floats]:
        """Return each group's visits and conversions, among the kept visits in `mask`."""
        rows = self._is_kept & mask
        return self._count(self._indices[rows]), self._count(self._indices[rows & self._converted])

    def exclude_group(self, reason: AnomalyReason, index: int, usual_rate: float) -> Anomaly:
        mask = self._is_kept & (self._indices == index).any(axis=1)
        self._is_kept &= ~mask
        return Anomaly(reason, int(self.history.keys[index]), float(usual_rate), mask)

    def exclude_bursts(self) -> list[Anomaly]:
        """Exclude the feature groups that convert far above their history and the other visits.

        A group's limit is strict only while it is unusually large, so a lasting segment is kept.
        """
        anomalies: list[Anomaly] = []
        while len(anomalies) < MAX_GROUPS_PER_PERIOD:
            visits, conversions = self.count_visits()
            other_visits = visits[self._site] - visits
            other_rates = (conversions[self._site] - conversions + 1) / (other_visits + 2)
            usual_rates = np.maximum(self._rates, self.site_rate)
            is_spike = self._find_spikes(visits) & self._has_history
            is_spike[self._site] = False
            limits = np.where(
                is_spike,
                _multiply_odds(np.maximum(usual_rates, other_rates)),
                np.maximum(_multiply_odds(other_rates), MAX_GROUP_RATE),
            )
            scores = _score_excess(visits, conversions, limits)
            scores[self._is_page | ((other_visits == 0) & ~is_spike)] = 0
            index = int(scores.argmax())  # The purest group, which excludes the fewest real visits.
            if scores[index] < MIN_LOG_LIKELIHOOD_RATIO:
                break
            usual_rate = self.site_rate if self._has_history else other_rates[index]
            anomalies.append(self.exclude_group("burst", index, usual_rate))
        return anomalies

    def exclude_excess(self, buckets: Ints, capacity: float) -> Anomaly:
        """Keep a random sample of about `capacity` visits, which bounds an undetected burst."""
        first_bucket = math.ceil(BUCKET_COUNT * capacity / self.kept_count)
        mask = self._is_kept & (buckets >= first_bucket)
        self._is_kept &= ~mask
        return Anomaly("volume", ALL_VISITS, self.site_rate, mask, first_bucket)

    def has_surge(self, *, is_over_capacity: bool) -> bool:
        """Test all visits and each page value, for bots whose features resemble real visitors'."""
        is_tested = self._is_page & (self.history.visits * self.site_rate >= PRIOR_CONVERSIONS)
        is_tested[self._site] = self._has_history
        limits = _multiply_odds(np.maximum(self._rates, self.site_rate))
        visits, conversions = self.count_visits()
        if is_over_capacity:  # Extra traffic must also rank the page values as usual.
            level = (conversions[self._site] + 1) / (visits[self._site] * self.site_rate + 1)
            limits = np.minimum(limits, MAX_VALUE_RATIO * level * self._rates)
        scores = _score_excess(visits, conversions, limits)
        return bool((scores[is_tested] >= MIN_LOG_LIKELIHOOD_RATIO).any())

    def exclude_shortfalls(self, is_due: np.ndarray, persistence: int) -> list[Anomaly]:
        """Exclude the feature groups whose conversions have stopped, until they resume."""
        history, site = self.history, self._site
        visits, conversions = self.count_visits(is_due)
        if not self._has_history:
            has_never_converted = (
                history.arrivals[site] + visits[site] > MAX_VISITS_WITHOUT_CONVERSION
                and not history.conversions[site]
                and not self._converted[self._is_kept].any()
            )
            return [self.exclude_group("no_conversions", site, 0)] if has_never_converted else []

        anomalies: list[Anomaly] = []
        is_excluded = np.zeros(len(visits), dtype=bool)
        while True:
            shortfall = history.shortfall + _score_shortfall(visits * self._rates, conversions)
            thresholds = np.where(history.paused_periods > 0, 0, SHORTFALL_THRESHOLD)
            scores = shortfall * ((shortfall > thresholds) & (visits > 0) & ~self._is_page)
            if not scores.any() or len(anomalies) == MAX_GROUPS_PER_PERIOD:
                break
            index = self._attribute_shortfall(shortfall, scores, visits, conversions)
            is_excluded[index] = True
            history.shortfall[index] = min(shortfall[index], SHORTFALL_THRESHOLD)
            self._extend_pause(index, visits[index], conversions[index], persistence)
            anomalies.append(self.exclude_group("no_conversions", index, self._rates[index]))
            visits, conversions = self.count_visits(is_due)

        is_active = (visits > 0) & ~is_excluded
        history.shortfall[is_active] = shortfall[is_active].clip(0, SHORTFALL_THRESHOLD)
        self._end_pause(is_active)
        return anomalies

    def _attribute_shortfall(
        self, shortfall: Floats, scores: Floats, visits: Floats, conversions: Floats
    ) -> int:
        """Return the index of the group that best explains the missing conversions.

        `scores` is `shortfall` for the groups that are over their threshold, and 0 for the others.
        """
        site, index = self._site, int(scores.argmax())
        crawler_scores = shortfall * (self._is_signature & self._find_spikes(visits))
        if crawler_scores.max() > scores[index] / 2:
            return int(crawler_scores.argmax())
        other_expected = (visits[site] - visits) * self.site_rate
        others_convert = _score_shortfall(other_expected, conversions[site] - conversions) < 0
        return site if scores[site] and not others_convert[index] else index

    def _find_spikes(self, visits: Floats) -> np.ndarray:
        """Mark the groups that are unusually large relative to the other visits."""
        past = self.history.arrivals
        past_ratios = past / np.maximum(past[self._site] - past, 1)
        return np.asarray(
            visits > SPIKE_RATIO * past_ratios * np.maximum(visits[self._site] - visits, 1)
        )

    def _extend_pause(
        self, index: int, visits: float, conversions: float, persistence: int
    ) -> None:
        history = self.history
        history.paused_periods[index] += 1
        history.paused_visits[index] += visits
        history.paused_conversions[index] += conversions
        if (
            history.paused_periods[index] < persistence
            or history.paused_conversions[index] < MIN_LEVEL_CONVERSIONS
        ):
            return
        # The site's rate is the prior of every group's, so a new level replaces them all.
        indices = slice(None) if index == self._site else index
        history.visits[indices], history.conversions[indices], history.shortfall[indices] = 0, 0, 0
        history.visits[index] = history.paused_visits[index]
        history.conversions[index] = history.paused_conversions[index]
        self._end_pause(indices)

    def _end_pause(self, indices: np.ndarray | slice | int) -> None:
        history = self.history
        for totals in history.paused_periods, history.paused_visits, history.paused_conversions:
            totals[indices] = 0

    def _count(self, indices: np.ndarray) -> Floats:
        group_count = len(self.history.keys)
        return np.bincount(indices.ravel(), minlength=group_count + 1)[:-1].astype(float)


def _multiply_odds(rates: Floats) -> Floats:
    return MAX_ODDS_RATIO * rates / (1 + (MAX_ODDS_RATIO - 1) * rates)


def _score_shortfall(expected: Floats, conversions: Floats) -> Floats:
    """Return the Poisson log likelihood ratio of BROKEN_LEVEL against LOW_LEVEL."""
    return (LOW_LEVEL - BROKEN_LEVEL) * expected + math.log(BROKEN_LEVEL / LOW_LEVEL) * conversions


def _score_excess(visits: Floats, conversions: Floats, limits: Floats) -> Floats:
    """Return the binomial log likelihood ratio of a rate above its limit, and 0 for a lower one."""
    expected = visits * limits
    ratios = rel_entr(conversions, expected) + rel_entr(visits - conversions, visits - expected)
    return np.where(conversions > expected, ratios, 0.0)
