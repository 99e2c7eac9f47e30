"""Each value's effect against its slot's original, and its decision, as frames."""

from typing import Any

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.decisions import SlotPosterior
from geoab_tasks.site.bandit.pages import UNKNOWN_VALUE
from geoab_tasks.site.bandit.posterior import ConversionModel, refit_with_scales
from geoab_tasks.site.bandit.state import OptimizerState, RandomStream
from geoab_tasks.site.bandit.terms import TermFamily

DRAW_COUNT = 1_000
# The estimated scales describe typical values, so they would shrink away one exceptional effect.
MIN_PRIOR_SCALES = {
    TermFamily.SHARED: 0.15,
    TermFamily.CLUSTER: 0.10,
    TermFamily.DRIFT: 0.05,
}
MIN_EXPECTED_CONVERSIONS = 3  # With fewer, a value's estimate would be only the prior.
RESIDUAL_SHARE = 0.002  # A value that this policy omits is still in some later ones.
EFFECT_COLUMNS = ["effect", "effect_low", "effect_high"]


def refit_with_min_scales(state: OptimizerState) -> ConversionModel:
    """Return the objective's posterior under MIN_PRIOR_SCALES."""
    min_scales = [MIN_PRIOR_SCALES.get(family, 0) for family in TermFamily]
    return state.build_objective_model(
        lambda part, counts: refit_with_scales(part, counts, part.prior_scales.clip(min_scales))
    )


def assess_values(
    state: OptimizerState,
    model: ConversionModel,
    best_pages: Ints,
    sampled_best: list[Ints],
    cluster_shares: Floats,
    *,
    pages_differ: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the frames `Findings.values` and `Findings.decisions`.

    `best_pages` is each cluster's best page, and `sampled_best` its best page in posterior draws.
    """
    space, cluster_ids = state.space, state.clustering.cluster_ids
    draws, tested_value_count = (
        _sample_coefficients(state, model),
        int((space.slot_sizes - 1).sum()),
    )
    value_frames, decision_frames = [], []
    for index, (slot, values) in enumerate(zip(space.slots, space.values, strict=True)):
        codes = np.arange(size := len(values))
        visits, conversions = _sum_by_value(state.cluster_counts, index, (len(cluster_ids), size))
        probabilities = np.array(
            [np.bincount(pages[:, index], shares, size) for pages, shares in state.allocation],
            dtype=float,
        )
        log_rates = _predict_log_rates(state, draws, best_pages, index)
        posterior = SlotPosterior(log_rates, cluster_shares, tested_value_count)
        effects, outcome = _assess_slot(state, posterior, visits, probabilities, pages_differ)
        by_cluster = {
            "cluster_id": cluster_ids[:, None],
            "slot": slot,
            "value": np.array(values, dtype=object),
            "probability_best": [
                np.bincount(pages[:, index], minlength=size) / len(pages) for pages in sampled_best
            ],
            "probability": probabilities,
            "visits": visits,
            "conversions": conversions,
            **dict(zip(EFFECT_COLUMNS, effects[:, :-1], strict=True)),
            "is_best": codes == best_pages[:, [index]],
        }
        value_frames.append(_flatten_columns(by_cluster, visits.shape))
        overall = {
            "slot": slot,
            "value": values,
            "is_original": codes == 0,
            "probability": cluster_shares @ probabilities,
            "visits": visits.sum(axis=0),
            "conversions": conversions.sum(axis=0),
            **dict(zip(EFFECT_COLUMNS, effects[:, -1], strict=True)),
        }
        decision_frames.append(pd.DataFrame(overall | outcome))
    return (
        pd.concat(value_frames).sort_values("cluster_id", kind="stable", ignore_index=True),
        pd.concat(decision_frames, ignore_index=True),
    )


def _assess_slot(
    state: OptimizerState,
    posterior: SlotPosterior,
    visits: Ints,
    probabilities: Floats,
    pages_differ: bool,
) -> tuple[Floats, dict[str, Any]]:
    """Return EFFECT_COLUMNS, (3, clusters + 1, values), and each decision with its visits."""
    counts, (cluster_count, size) = state.cluster_counts, visits.shape
    if size == 1:
        return np.zeros((3, cluster_count + 1, 1)), {"decision": "keep", "visits_needed": np.nan}
    rates, total_visits = counts.compute_group_rates(cluster_count), counts.visits.sum()
    visit_information = rates / (1 - rates).clip(0.1) / state.variance_inflation
    information = (total_visits * posterior.cluster_shares * visit_information)[:, None]
    multiples = posterior.forecast_multiples(visits, information * (probabilities + RESIDUAL_SHARE))
    has_data = (rates @ visits >= MIN_EXPECTED_CONVERSIONS) & counts.conversions.any()
    decisions = np.where(has_data, posterior.decide(pages_differ=pages_differ), "open")
    visits_needed = np.where(has_data & (decisions == "open"), multiples, np.nan) * total_visits
    effects = np.where(has_data, np.expm1(posterior.compute_intervals()), np.nan)
    return effects, {"decision": decisions, "visits_needed": visits_needed.round()}


def _sample_coefficients(state: OptimizerState, model: ConversionModel) -> Floats:
    """Draw from the posterior of `model`: (DRAW_COUNT, coefficients)."""
    # Every run uses the same normal draws, so that their noise does not flip a decision.
    rng = np.random.default_rng([state.seed, RandomStream.FINDINGS])
    return model.coefficients + model.sample_deviations(state.cluster_counts, DRAW_COUNT, rng)


def _predict_log_rates(
    state: OptimizerState, draws: Floats, best_pages: Ints, slot_index: int
) -> Floats:
    """Vary one slot of each cluster's best page. Return (draws, clusters, values)."""
    size = state.space.slot_sizes[slot_index]
    labels, codes = np.indices((len(best_pages), size)).reshape(2, -1)
    pages = best_pages[labels]
    pages[:, slot_index] = codes
    log_rates = state.model.terms.build_design(labels, pages) @ draws.T
    return np.ascontiguousarray(log_rates.T).reshape(len(draws), -1, size)


def _sum_by_value(counts: ConversionCounts, slot_index: int, shape: tuple[int, int]) -> Ints:
    """Return the visits and the conversions of one slot's values: (2, clusters, values)."""
    codes, totals = counts.pages[:, slot_index], np.zeros((2, *shape))
    is_known = codes != UNKNOWN_VALUE
    for total, column in zip(totals, (counts.visits, counts.conversions), strict=True):
        np.add.at(total, (counts.groups[is_known], codes[is_known]), column[is_known])
    return totals.round().astype(np.int64)


def _flatten_columns(columns: dict[str, Any], shape: tuple[int, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})
