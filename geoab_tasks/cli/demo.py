"""`geoab demo`"""

import datetime as dt
from typing import TYPE_CHECKING

from geoab_tasks.cli.run import run_pipeline_and_report

if TYPE_CHECKING:
    import pandas as pd

    from geoab_tasks.config import Pipeline


def run_demo() -> None:
    """Load a simulated market, run every DAG on it, and print the results."""
    from geoab_tasks import loading
    from geoab_tasks.cli.terminal import show_progress
    from geoab_tasks.config import get_home_directory
    from geoab_tasks.demo.market import MARKET_NAME, Demo, initialize_demo_home
    from geoab_tasks.demo.parts import PARTS
    from geoab_tasks.orchestration.standalone.home import open_home

    initialize_demo_home(get_home_directory())
    print(
        f"The market {MARKET_NAME} is simulated. Its towns are from GeoNames (CC BY 4.0).",
        flush=True,
    )
    with open_home() as home:
        market = home.config.get_market(MARKET_NAME)

        def load_rows(kind: str, rows: "pd.DataFrame") -> None:
            with show_progress(f"load {MARKET_NAME}") as report_progress:
                report_progress(f"{len(rows):,} {kind}")
                loading.load(home.store, market, kind, rows)

        def run_pipeline(pipeline: "Pipeline", as_of: dt.date) -> None:
            run_pipeline_and_report(home, pipeline, MARKET_NAME, as_of)
            print(flush=True)

        for run_part in PARTS:
            run_part(Demo(home.store, market, load_rows, run_pipeline))
