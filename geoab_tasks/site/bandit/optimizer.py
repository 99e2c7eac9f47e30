"""The Python API of site adaptation. The DAG's tasks call the same methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from geoab_tasks.config.site import AllocationMethod, LearningSettings, Objective
from geoab_tasks.errors import DataError
from geoab_tasks.site.arrays import Floats
from geoab_tasks.site.bandit.amount_sample import AmountSample
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.findings import Findings, compute_findings
from geoab_tasks.site.bandit.genetic import Population
from geoab_tasks.site.bandit.pages import UNKNOWN_VALUE, PageSpace, variant_id
from geoab_tasks.site.bandit.policy import PageAssignment, Policy
from geoab_tasks.site.bandit.posterior import fit_model
from geoab_tasks.site.bandit.slot_counts import sum_by_slot
from geoab_tasks.site.bandit.state import OptimizerState, RandomStream, build_terms
from geoab_tasks.site.traffic.batches import screen_batch
from geoab_tasks.site.visitors.clustering import VisitorClustering, split_into_batches

_DEFAULTS = LearningSettings()
_STATE_ADAPTER = TypeAdapter(OptimizerState)


class Optimizer:
    """A contextual bandit that chooses a value for each slot of a page, per cluster of visitors.

    In every method, `visitors` has one column per feature (numbers, strings, booleans or missing
    values), `pages` has one column per slot, and `converted` has one boolean per visitor. Their
    rows are matched by position. Invalid input raises DataError and leaves the state unchanged.

    `amounts` has one number per visitor, in any one unit, and is read only in converted rows. An
    absent, negative or non-finite amount is missing: that conversion is worth the page's mean.

    Args:
        slots: Each slot's distinct values. At most 20 slots, and 256 values in total.
        method: "thompson" (default) for Thompson sampling, or "proportional" for a genetic
            algorithm whose pages are shown in proportion to their conversion rates.
        objective: What to maximize per visit: "conversions" (default) or "revenue".
        seed: The non-negative seed of all random draws. Default 0.
        recluster_every: Visitors between clusterings of the map. Default 5,000.
        breed_every: Visits between generations of the "proportional" method. Default 10,000.
    """

    def __init__(
        self,
        slots: Mapping[str, Sequence[str]],
        *,
        method: AllocationMethod = _DEFAULTS.method,
        objective: Objective = _DEFAULTS.objective,
        seed: int = _DEFAULTS.seed,
        recluster_every: int = _DEFAULTS.recluster_every,
        breed_every: int = _DEFAULTS.breed_every,
    ) -> None:
        if method not in get_args(AllocationMethod):
            raise DataError(f"method must be 'thompson' or 'proportional', got {method!r}.")
        if objective not in get_args(Objective):
            raise DataError(f"objective must be 'conversions' or 'revenue', got {objective!r}.")
        _require_minimum("seed", seed, 0)
        _require_minimum("recluster_every", recluster_every, 1)
        _require_minimum("breed_every", breed_every, 1)
        space = PageSpace.from_slots(slots)
        rng = np.random.default_rng(seed)
        clustering = VisitorClustering(uses_discriminant=method == "thompson")
        counts = ConversionCounts.create_empty(len(slots))
        self._choose_call_count = 0
        self._state = OptimizerState(
            seed=int(seed),
            recluster_every=recluster_every,
            breed_every=breed_every,
            space=space,
            clustering=clustering,
            recorded_counts=counts,
            population=Population.initialize(space, rng) if method == "proportional" else None,
            model=fit_model(build_terms(space, clustering, counts), counts),
            amount_sample=AmountSample.create_empty(len(slots)) if objective == "revenue" else None,
        )

    @property
    def slots(self) -> dict[str, tuple[str, ...]]:
        return self._state.space.to_mapping()

    @property
    def method(self) -> AllocationMethod:
        return "thompson" if self._state.population is None else "proportional"

    @property
    def objective(self) -> Objective:
        return "conversions" if self._state.amount_sample is None else "revenue"

    @property
    def uses_amounts(self) -> bool:
        """Whether revenue is maximized now. Below 100 positive amounts, conversions are."""
        return self._state.amount_model is not None

    def choose(self, visitors: pd.DataFrame) -> pd.DataFrame:
        """Sample each visitor's page. Return one column per slot, with the index of `visitors`."""
        state = self._state
        cluster_ids = state.clustering.predict_clusters(_validate_visitors(visitors))
        labels = state.clustering.cluster_ids.searchsorted(cluster_ids)
        rng = state.create_rng(RandomStream.CHOICE, self._choose_call_count)
        self._choose_call_count += 1
        codes = np.empty((len(visitors), len(state.space.slots)), dtype=np.int64)
        for label, (pages, probabilities) in enumerate(state.allocation):
            is_member = labels == label
            codes[is_member] = rng.choice(pages, is_member.sum(), p=probabilities)
        return state.space.decode_frame(codes, visitors.index)

    def learn(
        self,
        visitors: pd.DataFrame,
        pages: pd.DataFrame,
        converted: ArrayLike,
        *,
        amounts: ArrayLike | None = None,
    ) -> None:
        """Call `update_map`, `recluster` and `update_variants` on visits with known outcomes.

        Suspect traffic, such as a burst of converting bots, is excluded with a logged warning.
        Unlike `update_variants`, raise DataError if `pages` has an unknown value, or lacks a slot
        other than one that `set_slots` added with ORIGINAL.
        """
        conversions = _validate_outcomes(visitors, pages, converted)
        amounts = _validate_amounts(amounts, conversions)
        _require_known_values(self._state, pages)
        is_kept = self._screen_visits(_validate_visitors(visitors), pages, conversions)
        visitors, pages = visitors.loc[is_kept], pages.loc[is_kept]
        self.update_map(visitors)
        self.recluster()
        self.update_variants(visitors, pages, conversions[is_kept], amounts=amounts[is_kept])

    def update_map(self, visitors: pd.DataFrame) -> None:
        """Update the feature statistics and the Kohonen map with new visitors."""
        for batch in split_into_batches(_validate_visitors(visitors)):
            rng = self._state.create_rng(RandomStream.MAP)
            clustering, node_mapping = self._state.clustering.partial_fit(batch, rng)
            self._state = self._state.with_clustering(clustering, node_mapping)

    def recluster(self, *, force: bool = False) -> bool:
        """Cluster the map's nodes again if that is due or `force` is set. Return whether it ran.

        It is due after `recluster_every` visitors, and after the map is retrained.
        """
        state = self._state
        visitor_count = state.clustering.visitors_since_clustering
        is_due = force or visitor_count is None or visitor_count >= state.recluster_every
        if is_due:
            clustering = state.clustering.recluster(sum_by_slot(state.node_counts))
            self._state = state.with_clustering(clustering)
        return is_due

    def update_variants(
        self,
        visitors: pd.DataFrame,
        pages: pd.DataFrame,
        converted: ArrayLike,
        *,
        amounts: ArrayLike | None = None,
    ) -> None:
        """Count visits whose waiting period has ended, and refit. Pass each visit only once.

        A slot without a column did not exist at these visits: see `set_slots`. A removed value
        counts once it is restored, and a missing one is unknown. The other slots count anyway.
        """
        conversions = _validate_outcomes(visitors, pages, converted)
        self._add_counts(visitors, pages, np.ones(len(visitors)), conversions, amounts)

    def credit_late_conversions(
        self, visitors: pd.DataFrame, pages: pd.DataFrame, *, amounts: ArrayLike | None = None
    ) -> None:
        """Add one conversion to each visit that `update_variants` counted as not converted."""
        conversions = _validate_outcomes(visitors, pages, np.ones(len(visitors)))
        self._add_counts(visitors, pages, np.zeros(len(visitors)), conversions, amounts)

    def set_slots(
        self, slots: Mapping[str, Sequence[str]], *, renamed: Mapping[str, str] | None = None
    ) -> None:
        """Replace the slots and values. A removed one gets its counts back when it is restored.

        Visits without a slot are credited to its value ORIGINAL, or to none if it has no such
        value. `renamed` maps former slot names to their names in `slots`.
        """
        space, renamed = PageSpace.from_slots(slots), renamed or {}
        for old, new in renamed.items():
            if new not in slots or [*renamed.values()].count(new) > 1:
                raise DataError(
                    f"renamed must map each name to a different one of slots, got {old!r}: {new!r}."
                )
        self._state = self._state.with_space(space, renamed)

    def policy(self) -> Policy:
        """Return the current policy, with each cluster's variants by descending probability."""
        state, clustering = self._state, self._state.clustering
        variants = []
        for label, (pages, probabilities) in enumerate(state.allocation):
            cluster_id = int(clustering.cluster_ids[label])
            for index in np.argsort(-probabilities, kind="stable"):
                page, probability = state.space.decode_page(pages[index]), probabilities[index]
                variants.append(
                    PageAssignment(cluster_id, variant_id(page), page, float(probability))
                )
        return Policy(clustering.encoder, clustering.classifier, tuple(variants))

    def findings(self) -> Findings:
        """Return the clusters, their best pages and the posterior uncertainty, as frames."""
        return compute_findings(self._state)

    def to_dict(self) -> dict[str, Any]:
        """Return the complete state as JSON-compatible data."""
        state = _STATE_ADAPTER.dump_python(self._state, mode="json", by_alias=True)
        return {"state": state, "choices": self._choose_call_count}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Optimizer":
        """Restore the result of `to_dict`. Later results equal those of the original exactly."""
        optimizer = cls.__new__(cls)
        optimizer._state = _STATE_ADAPTER.validate_python(data["state"])
        optimizer._choose_call_count = data["choices"]
        return optimizer

    def _screen_visits(
        self, visitors: pd.DataFrame, pages: pd.DataFrame, conversions: Floats
    ) -> NDArray[np.bool_]:
        """Update the traffic monitor, and return the mask of the visits to learn from."""
        # Visits before the first conversion favor no page, and may still get late conversions.
        has_conversions = conversions.any() or self._state.recorded_counts.conversions.any()
        if not (len(visitors) and has_conversions):
            return np.ones(len(visitors), dtype=bool)
        slot_columns = pages.filter(items=self._state.space.slots)
        monitor, is_kept = screen_batch(self._state.monitor, visitors, slot_columns, conversions)
        self._state = replace(self._state, monitor=monitor)
        return is_kept

    def _add_counts(
        self,
        visitors: pd.DataFrame,
        pages: pd.DataFrame,
        visits: Floats,
        conversions: Floats,
        amounts: ArrayLike | None,
    ) -> None:
        state, amounts = self._state, _validate_amounts(amounts, conversions)
        if len(visitors):
            nodes = state.clustering.predict_nodes(_validate_visitors(visitors))
            self._state = state.with_outcomes(nodes, pages, visits, conversions, amounts)


def _require_minimum(name: str, value: int, minimum: int) -> None:
    if value < minimum:
        raise DataError(f"{name} must be at least {minimum}, got {value}.")


def _require_known_values(state: OptimizerState, pages: pd.DataFrame) -> None:
    space, pages = state.space, state.slot_history.resolve_renames(pages)
    added_slots = np.bitwise_or.reduce(state.node_counts.absent_slots)
    unknown_masks = (space.encode_frame(pages) == UNKNOWN_VALUE).T
    for index, (slot, is_unknown) in enumerate(zip(space.slots, unknown_masks, strict=True)):
        if slot not in pages and not added_slots >> index & 1:
            raise DataError(f"pages has no column for the slot {slot!r}.")
        if is_unknown.any():
            value = pages[slot][is_unknown].iloc[0]
            raise DataError(
                f"pages[{slot!r}] contains {value!r}, which is not a value of the slot."
            )


def _validate_frame(name: str, frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"{name} must be a DataFrame, got {type(frame).__name__}.")
    if frame.columns.has_duplicates:
        duplicate = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"{name} has more than one column named {duplicate!r}.")


def _validate_visitors(visitors: pd.DataFrame) -> pd.DataFrame:
    """Return `visitors` with string column names."""
    if isinstance(visitors, pd.DataFrame) and visitors.columns.inferred_type != "string":
        visitors = visitors.rename(columns=str)
    _validate_frame("visitors", visitors)
    return visitors


def _validate_outcomes(visitors: pd.DataFrame, pages: pd.DataFrame, converted: ArrayLike) -> Floats:
    """Return `converted` as 0.0 or 1.0 per visitor."""
    outcomes = np.asarray(converted)
    _validate_frame("pages", pages)
    if outcomes.shape != (len(pages),) or len(_validate_visitors(visitors)) != len(pages):
        raise DataError(
            "visitors, pages and converted must have one entry per visit, got "
            f"len(visitors)={len(visitors)}, len(pages)={len(pages)} and "
            f"converted.shape={outcomes.shape}."
        )
    is_invalid = pd.isna(outcomes)
    if not is_invalid.any():
        is_invalid = (outcomes != 0) & (outcomes != 1)
    if is_invalid.any():
        value = outcomes[is_invalid].tolist()[0]
        raise DataError(f"converted must contain only true or false, got {value!r}.")
    return outcomes.astype(float)


def _validate_amounts(amounts: ArrayLike | None, conversions: Floats) -> Floats:
    """Return one amount per visit: NaN if it is missing, or if the visit did not convert."""
    numbers = np.full(len(conversions), np.nan)
    if amounts is None:
        return numbers
    entries = np.asarray(amounts)
    if entries.shape != conversions.shape:
        raise DataError(
            f"amounts must have one entry per visit, got amounts.shape={entries.shape} for "
            f"{len(conversions)} visits."
        )
    is_present = (conversions == 1) & ~pd.isna(entries)
    try:
        numbers[is_present] = entries[is_present]
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"amounts must contain only numbers or missing values: {error}.") from None
    return numbers
