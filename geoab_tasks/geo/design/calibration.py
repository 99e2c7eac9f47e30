"""Estimates a split's MDE without selection bias, by cross-validating the search."""

from collections.abc import Iterable
from dataclasses import replace

from geoab_tasks.geo.data.split import Calibration, CrossValidationFold, Split
from geoab_tasks.geo.design.inputs import DesignInputs
from geoab_tasks.geo.design.objective import Objective
from geoab_tasks.geo.design.regions import Regions
from geoab_tasks.geo.design.search import search_assignments
from geoab_tasks.geo.design.splits import assign_locations
from geoab_tasks.geo.estimation.backtest import BacktestErrors, Contrast, measure_errors
from geoab_tasks.geo.estimation.estimator import Estimator
from geoab_tasks.geo.estimation.holdout import Holdout, plan_holdouts
from geoab_tasks.geo.estimation.noise import NoiseModel
from geoab_tasks.geo.estimation.weighted import WeightedEstimator


def calibrate_split(
    split: Split, objective: Objective, regions: Regions, estimator: WeightedEstimator
) -> Split:
    """Add `calibration` and `mde` to a split that was found with `objective` on `regions`."""
    split = replace(split, calibration=_cross_validate(objective, regions, estimator))
    errors = measure_cell_errors(estimator, split, objective.inputs.wait_days)
    notes = tuple(diagnostic.describe() for diagnostic in errors[0].diagnostics)
    return replace(split, mde=max(list_mdes(errors, split)), caveats=notes + split.caveats)


def measure_cell_errors(estimator: Estimator, split: Split, wait_days: int) -> list[BacktestErrors]:
    """Backtest each cell, for a test that starts `wait_days` after the history."""
    row_count = estimator.timeline.to_row_count(split.duration_days)
    return [
        measure_errors(estimator, Contrast(split, cell), row_count, wait_days=wait_days)
        for cell in range(1, len(split.cells) + 1)
    ]


def list_mdes(cell_errors: Iterable[BacktestErrors], split: Split) -> list[float]:
    return [errors.distribution.compute_mde(split.alpha, split.power) for errors in cell_errors]


def fit_fold_models(
    inputs: DesignInputs, estimator: WeightedEstimator
) -> dict[Holdout, NoiseModel]:
    """Return the noise model of each cross-validation fold. `estimator` keeps them."""
    row_count = estimator.timeline.to_row_count(inputs.options.duration_days)
    holdouts = plan_holdouts(estimator.timeline, row_count, inputs.wait_days)
    return {holdout: estimator.get_noise_model(holdout) for holdout in holdouts}


def _cross_validate(
    objective: Objective, regions: Regions, estimator: WeightedEstimator
) -> Calibration:
    """Repeat the search for each holdout, with a noise model that was fitted without its days."""
    inputs, timeline = objective.inputs, estimator.timeline
    noise_models = fit_fold_models(inputs, estimator)
    assignments = search_assignments(objective, regions, list(noise_models.values()))
    folds = tuple(
        CrossValidationFold(
            holdout_start=timeline.to_date(holdout.held_out_rows.start),
            first_day=timeline.to_date(holdout.evaluated_rows.start),
            last_day=timeline.to_last_date(holdout.evaluated_rows[-1]),
            arms=tuple(assign_locations(inputs, assignment).tolist()),
        )
        for holdout, assignment in zip(noise_models, assignments, strict=True)
    )
    return Calibration(timeline.location_ids, folds, timeline.to_last_date(timeline.start_row - 1))
