"""The rows of `geoab experiment list`."""

import datetime as dt

from sqlalchemy import Engine

from geoab_tasks import formatting
from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.warehouse.statements import load_sql


def read_overview_rows(store: Engine, market: str, today: dt.date) -> list[dict[str, object]]:
    """Return one row of display values per experiment, the latest start first."""
    with store.connect() as connection:
        experiments = read_experiments(connection, market)
        results = connection.execute(load_sql("experiments/latest"), {"market": market})
        latest_results = {
            row.experiment: f"{formatting.format_change(row.lift)}, " * (row.verdict != "withheld")
            + row.verdict
            + ("" if row.is_final else " (interim)")
            for row in results
        }
    return [
        {
            "market": market,
            "experiment": experiment.name,
            "state": experiment.get_state(today),
            "start": experiment.start,
            "end": experiment.end,
            "type": experiment.test_type,
            "channel": experiment.channel or "all",
            "metric": experiment.split.metric,
            "alternative": experiment.split.alternative,
            "waves": len(experiment.waves),
            "design": experiment.design_id or "own arms",
            "mde": formatting.format_percent(experiment.split.mde),
            "lift": latest_results.get(experiment.name, formatting.MISSING),
        }
        for experiment in experiments
    ]
