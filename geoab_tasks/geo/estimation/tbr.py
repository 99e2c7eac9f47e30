"""Time-based regression (Kerman, Wang and Vaver, 2017), as in Google's matched_markets."""

from geoab_tasks.geo.data.arrays import Floats, Mask
from geoab_tasks.geo.estimation.imputed import ImputedEstimator
from geoab_tasks.geo.estimation.noise import EPSILON


class TimeBasedRegression(ImputedEstimator):
    """Ordinary least squares of the test arm's daily total on the control's."""

    has_reference_implementation = True

    def predict_total(
        self, history: Floats, during: Floats, is_test: Mask, is_control: Mask
    ) -> tuple[Floats, Floats]:
        test, control = history @ is_test, history @ is_control
        centered = control - control.mean()
        slope = centered @ test / max(centered @ centered, EPSILON)
        predicted = test.mean() + slope * (during @ is_control - control.mean())
        volumes = history.sum(axis=0) * is_control
        return predicted, volumes / max(volumes.sum(), EPSILON)
