"""Every experiment's latest result in one plain table, for any media-mix model."""

from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.experiments.exports.files import ExportResult, write_csv
from geoab_tasks.formatting import format_count, format_list
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql


def export_calibration(
    store: Engine, market: str, path: Path, *, metric: str | None = None
) -> ExportResult:
    """Every experiment's latest readout, whatever its verdict: selecting would bias the model."""
    with store.connect() as connection:
        rows = read_frame(connection, load_sql("exports/calibration"), market=market)
        latest = connection.execute(load_sql("experiments/latest"), {"market": market})
        withheld_names = [row.experiment for row in latest if row.verdict == "withheld"]
    if rows.empty and withheld_names:
        raise DataError(
            f"Every verdict of {market} is withheld: {format_list(withheld_names)}. "
            "The readout's report has the amendment that resolves each."
        )
    require_results(rows, market, metric)
    rows = rows[rows["metric"] == metric] if metric else rows
    write_csv(path, rows.drop(columns="is_outdated"))
    notes = [
        f"{name} has no iROAS, as its change in spend is unknown."
        for name in rows.loc[rows["iroas"].isna(), "experiment"].unique()
    ]
    notes += [
        f"{name} was amended after its latest readout, so it is interim. Run the readout again."
        for name in rows.loc[rows["is_outdated"], "experiment"].unique()
    ]
    notes += [f"{name} is left out, as its verdict is withheld." for name in withheld_names]
    content = format_count(rows["experiment"].nunique(), "experiment")
    return ExportResult((path,), content, tuple(notes))


def require_results(results: pd.DataFrame, market: str, metric: str | None) -> None:
    """Raise DataError if `results` is empty, or has no row of `metric`."""
    if results.empty:
        raise DataError(f"{market} has no readout yet. Run `geoab run readout --market {market}`.")
    if metric and metric not in (metrics := results["metric"].unique()):
        raise DataError(f"--metric is an {describe_unknown_name('metric', metric, metrics)}")
