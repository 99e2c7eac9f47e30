"""Stages what a design depends on besides orders: launched experiments and customer segments.

Both functions read what `extract_orders` staged.
"""

import datetime as dt

import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.formatting import format_day
from geoab_tasks.geo.design.assessment import QUARTER_DAYS
from geoab_tasks.geo.design.availability import Availability, find_availability
from geoab_tasks.geo.pipeline.artifacts import AVAILABILITY, ORDER_SOURCE, SEGMENT_MIX
from geoab_tasks.geo.pipeline.extraction import read_staged_daily, read_staged_locations
from geoab_tasks.geo.pipeline.launched import find_segments_as_of, read_experiments
from geoab_tasks.geo.pipeline.segment_orders import read_orders_by_segment
from geoab_tasks.runs.run import Run
from geoab_tasks.warehouse.sources import Sources


def extract_availability(run: Run) -> None:
    settings, today = run.market.geo, run.window.date
    later_names = set(run.query("experiments/launched_later")["experiment"])
    with run.store.connect() as connection:
        experiments = [
            experiment
            for experiment in read_experiments(connection, run.market.name)
            if not (experiment.is_cancelled or experiment.name in later_names)
        ]
    if experiments:
        run.record_input("experiments", [experiment.name for experiment in experiments])
    daily, locations = read_staged_daily(run), read_staged_locations(run)
    availability = find_availability(experiments, daily, locations, settings, today)
    run.write_json(AVAILABILITY, availability)

    if diagnostic := _explain_start(settings.start, availability, today):
        run.add_diagnostic(diagnostic)


def _explain_start(
    configured_start: dt.date | None, availability: Availability, today: dt.date
) -> Diagnostic | None:
    """Say why the start is not the configured one. The only date named is the planned start."""
    has_passed = configured_start is not None and configured_start < today
    reasons = ["the date in geo.start has passed"] if has_passed else []
    if availability.is_postponed:
        reasons.append("launched experiments reserve too much of the market until then")
    if not reasons:
        return None
    code = "start_postponed" if availability.is_postponed else "start_passed"
    message = (
        f"The test is planned from {format_day(availability.start)}, because "
        f"{', and '.join(reasons)}."
    )
    return Diagnostic(code, "warning", message)


def extract_segment_mix(run: Run, sources: Sources) -> None:
    with run.store.connect() as connection:
        segments_as_of = find_segments_as_of(connection, run.market.name, run.window.date)
    if not (segments_as_of and run.read_json(ORDER_SOURCE).has_user_ids):
        run.write_frame(SEGMENT_MIX, pd.DataFrame(columns=SEGMENT_MIX.columns))
        return
    run.record_input("segments_as_of", segments_as_of)
    orders = read_orders_by_segment(
        run,
        sources,
        run.query("experiments/segment_members", segments_as_of=segments_as_of),
        members_as_of=segments_as_of,
        first_day=run.window.get_first_day(QUARTER_DAYS),
        last_day=run.window.last_day,
    )
    groups = orders[orders["segment_id"] >= 0].groupby(["location_id", "segment_id"])
    volumes = groups[run.market.geo.metric].sum().clip(lower=0)
    run.write_frame(SEGMENT_MIX, volumes.reset_index(name="volume"))
