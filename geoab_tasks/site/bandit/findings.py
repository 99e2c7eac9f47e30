"""Posterior summaries of an optimizer's state, and the rule that declares a winning page."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows, sum_by_group
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.effects import assess_values, refit_with_min_scales
from geoab_tasks.site.bandit.pages import UNKNOWN_VALUE, variant_id
from geoab_tasks.site.bandit.state import OptimizerState, RandomStream
from geoab_tasks.site.bandit.terms import ModelTerms
from geoab_tasks.site.visitors.naming import generate_cluster_names
from geoab_tasks.site.visitors.profiles import (
    compute_node_shares,
    describe_clusters,
    describe_nodes,
)

ALPHA = 0.05
MAX_WINNER_REGRET = 0.05  # relative to the rate of the true best page
DRAW_COUNT = 2_000
MAX_MATRIX_VARIANTS = 16
MAX_VISITED_VARIANTS = 4  # After a slot is added, the policy may favor only pages without visits.


@dataclass(frozen=True)
class Findings:
    """The result of `Optimizer.findings()`. A `page` maps slots to values; a `lift` of 0.02 is 2%.

    Lifts and effects are those of the objective. `rate` is always a conversion rate, and `revenue`
    is per visit, or NaN unless revenue is maximized.

    Attributes:
        clusters: cluster_id, name, share, visits, conversions, and for the best page: variant_id,
            page, rate, revenue, lift, lift_low, lift_high (relative to a uniformly random page),
            probability_best, is_winner, verdict (a sentence).
        profiles: cluster_id, feature, kind (number, category or missing), category, mean, overall,
            z_score. For the kinds category and missing, the means are shares of visitors.
        nodes: row, column, cluster_id, share.
        matrix: one row per cluster and variant, for the best, most visited and likeliest variants:
            cluster_id, variant_id, page, probability, visits, conversions, rate, revenue.
        values: one row per cluster and value: cluster_id, slot, value, probability_best,
            probability (of being shown), visits, conversions, effect, effect_low, effect_high
            (relative to the slot's first value, its original; NaN with too few visits), is_best.
        pages_differ: Whether the Bayes factor rejects the hypothesis of no page effects.
        decisions: one row per value, over all visitors: slot, value, is_original, probability,
            visits, conversions, effect, effect_low, effect_high, decision (keep, drop or open),
            visits_needed (for an open value, a low estimate of the further visits until its
            decision; infinite above 32 times the visits so far; NaN with too few visits).
    """

    clusters: pd.DataFrame
    profiles: pd.DataFrame
    nodes: pd.DataFrame
    matrix: pd.DataFrame
    values: pd.DataFrame
    pages_differ: bool
    decisions: pd.DataFrame


def compute_findings(state: OptimizerState) -> Findings:
    """Summarize `state` from DRAW_COUNT unscaled posterior draws."""
    clustering, counts, model = state.clustering, state.cluster_counts, refit_with_min_scales(state)
    terms, labels = model.terms, range(model.terms.cluster_count)
    pages_differ = bool(state.log_bayes_factor >= np.log(1 / ALPHA))
    rng = state.create_rng(RandomStream.FINDINGS)
    draws = model.coefficients + model.sample_deviations(counts, DRAW_COUNT, rng)
    best_pages = np.vstack([model.find_best_page(label) for label in labels])
    sampled_best = [terms.find_best_pages(draws, label) for label in labels]
    shares = sum_by_group(clustering.node_labels, compute_node_shares(clustering), len(labels))
    profiles = describe_clusters(clustering)
    names = generate_cluster_names(profiles, clustering.cluster_ids)
    clusters = pd.DataFrame(
        {
            "cluster_id": cluster_id,
            "name": names[label],
            "share": shares[label],
            "visits": int(counts.visits[counts.groups == label].sum()),
            "conversions": int(counts.conversions[counts.groups == label].sum()),
            **_describe_page(state, best_pages[label]),
            **_estimate_outcomes(state, label, best_pages[[label]])[0],
            **_assess_page(
                terms, label, best_pages[label], sampled_best[label], draws, pages_differ
            ),
        }
        for label, cluster_id in enumerate(clustering.cluster_ids)
    )
    values, decisions = assess_values(
        state, model, best_pages, sampled_best, shares, pages_differ=pages_differ
    )
    return Findings(
        clusters,
        profiles,
        nodes=describe_nodes(clustering),
        matrix=pd.DataFrame(_iterate_matrix_rows(state, best_pages, shares)),
        values=values,
        decisions=decisions,
        pages_differ=pages_differ,
    )


def _assess_page(
    terms: ModelTerms, label: int, page: Ints, sampled_best: Ints, draws: Floats, pages_differ: bool
) -> dict[str, Any]:
    """Estimate the lift of `page` and test if it wins. `sampled_best` is each draw's best page."""
    log_rates = (terms.build_design(np.array([label]), page[None]) @ draws.T)[0]
    best_design = terms.build_design(np.full(len(draws), label), sampled_best)
    best_log_rates = best_design.multiply(draws).sum(axis=1)
    lifts = np.expm1(log_rates - draws @ terms.build_mean_design_row(label))
    tail_probability = ALPHA / 2 / terms.cluster_count  # Bonferroni correction over the clusters
    lift_low, lift_high = np.quantile(lifts, [tail_probability, 1 - tail_probability])
    regrets = -np.expm1(log_rates - best_log_rates)
    has_low_regret = np.quantile(regrets, 1 - ALPHA) <= MAX_WINNER_REGRET

    is_winner = False
    if not pages_differ:
        verdict = "No winner: the differences between pages are within chance."
    elif lift_low <= 1e-9:
        verdict = "No winner: in this cluster it may be no better than a page picked at random."
    elif not has_low_regret:
        verdict = "No winner yet: it beats a page picked at random, but another may be better."
    else:
        is_winner = True
        verdict = f"Winner: very likely the best page, or within {MAX_WINNER_REGRET:.0%} of it."
    return {
        "lift": float(np.median(lifts)),
        "lift_low": lift_low,
        "lift_high": lift_high,
        "probability_best": (sampled_best == page).all(axis=1).mean(),
        "is_winner": is_winner,
        "verdict": verdict,
    }


def _iterate_matrix_rows(
    state: OptimizerState, best_pages: Ints, cluster_shares: Floats
) -> Iterator[dict[str, Any]]:
    cluster_count = len(best_pages)
    allocated_pages, allocated_probabilities = zip(*state.allocation, strict=True)
    visited_pages = _find_most_visited_pages(state.cluster_counts)
    pages, page_indices = find_unique_rows(np.vstack([best_pages, visited_pages, *allocated_pages]))
    best, visited, allocated = np.split(
        page_indices, np.cumsum([cluster_count, len(visited_pages)])
    )
    labels = np.repeat(np.arange(cluster_count), [len(block) for block in allocated_pages])
    probabilities = np.zeros((cluster_count, len(pages)))
    probabilities[labels, allocated] = np.concatenate(allocated_probabilities)
    by_traffic = np.argsort(-cluster_shares @ probabilities, kind="stable")
    selected = list(dict.fromkeys([*best, *visited, *by_traffic]))[:MAX_MATRIX_VARIANTS]
    visits, conversions = state.cluster_counts.sum_by_page(pages[selected], cluster_count)
    for label, cluster_id in enumerate(state.clustering.cluster_ids):
        for column, outcome in enumerate(_estimate_outcomes(state, label, pages[selected])):
            yield {
                "cluster_id": cluster_id,
                **_describe_page(state, pages[selected[column]]),
                "probability": probabilities[label, selected[column]],
                "visits": int(visits[label, column]),
                "conversions": int(conversions[label, column]),
                **outcome,
            }


def _find_most_visited_pages(counts: ConversionCounts) -> Ints:
    """Return up to MAX_VISITED_VARIANTS pages that can still be shown, most visited first."""
    is_current = (counts.pages != UNKNOWN_VALUE).all(axis=1) & (counts.strata >= 0)
    pages, page_indices = find_unique_rows(counts.pages[is_current])
    visits = sum_by_group(page_indices, counts.visits[is_current], len(pages))
    return pages[np.argsort(-visits, kind="stable")[:MAX_VISITED_VARIANTS]]


def _describe_page(state: OptimizerState, codes: Ints) -> dict[str, Any]:
    page = state.space.decode_page(codes)
    return {"variant_id": variant_id(page), "page": page}


def _estimate_outcomes(state: OptimizerState, label: int, pages: Ints) -> list[dict[str, float]]:
    """Return each page's rate and revenue per visit, calibrated to all counted visits, or NaN."""
    factor = state.calibration_factor if state.node_counts.visits.any() else np.nan
    rates, objectives = (
        factor * np.exp(model.predict_log_rates(np.full(len(pages), label), pages))
        for model in (state.model, state.objective_model)
    )
    return [
        {"rate": rate, "revenue": np.nan if state.amount_model is None else objective}
        for rate, objective in zip(rates.clip(max=1), objectives, strict=True)
    ]
