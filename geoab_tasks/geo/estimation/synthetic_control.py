"""The synthetic control method with location fixed effects, as in Meta's GeoLift."""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask
from geoab_tasks.geo.estimation.imputed import ImputedEstimator
from geoab_tasks.geo.estimation.simplex import fit_convex_weights, select_donors


class SyntheticControl(ImputedEstimator):
    """The demeaned mean test location as a convex combination of demeaned controls."""

    has_reference_implementation = True

    def predict_total(
        self, history: Floats, during: Floats, is_test: Mask, is_control: Mask
    ) -> tuple[Floats, Floats]:
        means, controls = history.mean(axis=0), np.flatnonzero(is_control)
        gaps = history[:, controls] - history[:, is_test].mean(axis=1, keepdims=True)
        donors = select_donors(gaps)
        weights = np.zeros(len(means))
        weights[controls[donors]] = fit_convex_weights(gaps[:, donors])
        return means @ is_test + is_test.sum() * (during - means) @ weights, weights
