"""Removes published runs from the `current_` views and from the state that later runs read."""

from sqlalchemy import Engine

from geoab_tasks.config import Market, Pipeline
from geoab_tasks.errors import DataError
from geoab_tasks.warehouse.statements import acquire_lock, load_sql
from geoab_tasks.window import Window


def withdraw_runs(
    store: Engine,
    pipeline: Pipeline,
    market: Market,
    as_of: str,
    *,
    author: str,
    reason: str,
    extraction_id: int | None = None,
) -> int:
    """Withdraw the runs of `as_of`, and return their count.

    The site has many runs a day: a date selects all of them, and a date with a time selects one.
    With `extraction_id`, only that run matches, and not a rerun that has replaced it.
    Raises DataError if `reason` is blank or no active run matches.
    """
    if not reason.strip():
        raise DataError("reason is blank. State why the run is withdrawn.")
    has_time = len(as_of) > len("YYYY-MM-DD")
    window = Window.from_as_of(as_of, market.timezone, intraday=pipeline == "site" and has_time)
    values = {
        "pipeline": pipeline,
        "market": market.name,
        "as_of": window.date,
        "cutoff": window.cutoff,
        "intraday": window.intraday,
        "extraction_id": extraction_id,
        "author": author,
        "reason": reason.strip(),
    }
    with store.begin() as connection:
        acquire_lock(connection, pipeline, market.name)
        if run_count := connection.execute(load_sql("runs/withdraw"), values).rowcount:
            return run_count
        dates = connection.scalars(load_sql("runs/active_dates"), values).all()
    raise DataError(
        f"{market.name} has no published {pipeline} run with as_of={as_of}, or it is already "
        f"withdrawn. Its latest runs: {', '.join(map(str, dates)) or 'none'}."
    )
