"""Synthetic difference-in-differences (Arkhangelsky, Athey, Hirshberg, Imbens and Wager 2021)."""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, divide_or_zero
from geoab_tasks.geo.estimation.imputed import ImputedEstimator
from geoab_tasks.geo.estimation.simplex import fit_convex_weights, select_donors


class SyntheticDifferenceInDifferences(ImputedEstimator):
    """Fitted on relative sales, as location sizes and seasons multiply sales and do not add."""

    def predict_total(
        self, history: Floats, during: Floats, is_test: Mask, is_control: Mask
    ) -> tuple[Floats, Floats]:
        means = history.mean(axis=0)
        controls = np.flatnonzero(is_control & (means > 0))
        history = history[history[:, controls].sum(axis=1) > 0]
        is_compared = during[:, controls].sum(axis=1) > 0
        predicted, weights = np.zeros(len(during)), np.zeros(len(means))
        if not (is_compared.any() and means @ is_test > 0):
            return predicted, weights

        values = np.vstack([history, during[is_compared]])
        demand = values[:, controls].sum(axis=1) / means[controls].sum()
        relative = divide_or_zero(values[:, controls], np.outer(demand, means[controls]))
        scales, row_count = demand * (means @ is_test), len(history)
        treated = history @ is_test / scales[:row_count]
        donors = select_donors(relative[:row_count] - treated[:, None])
        counterfactual, weights[controls[donors]] = fit_synthetic_did(treated, relative[:, donors])
        predicted[is_compared] = counterfactual * scales[row_count:]
        return predicted, weights


def fit_synthetic_did(treated: Floats, controls: Floats) -> tuple[Floats, Floats]:
    """Return one treated unit's counterfactual after its history, and the unit weights.

    `treated` is (history rows,), and `controls` is (history and later rows, controls).
    """
    before, after = controls[: len(treated)], controls[len(treated) :]
    noise_variance = np.diff(before, axis=0).var(ddof=1) if before[1:].size > 1 else 0.0
    ridge = float(np.sqrt(len(after)) * noise_variance * len(before))
    unit_weights = fit_convex_weights(before - treated[:, None], ridge)
    time_weights = fit_convex_weights((before - after.mean(axis=0)).T)
    return after @ unit_weights + time_weights @ (treated - before @ unit_weights), unit_weights
