"""Launched experiments and their readouts. Triggers keep both as they were first written."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table, market_column
from geoab_tasks.warehouse.statements import statement

revision = "0005"
down_revision = "0004"

OF_A_LAUNCH = ["experiment_locations", "experiment_segments", "experiment_members"]
OF_A_REVISION = ["experiment_results", "experiment_days", "experiment_segment_results"]


def table(name: str, comment: str, *columns: sa.Column[Any], key: list[str]) -> None:
    experiment = column("experiment", sa.Text, "The name that it was launched under")
    create_table(
        name, comment, market_column(), experiment, *columns, key=["market", "experiment", *key]
    )


def revised(name: str, comment: str, *columns: sa.Column[Any], key: list[str]) -> None:
    number = column("revision", sa.Integer, "From 1, in the order in which they were written")
    as_of = column("as_of", sa.Date, "The run that first found this revision")
    table(name, f"{comment}; never changed", number, as_of, *columns, key=["revision", *key])


def figure(name: str, comment: str) -> sa.Column[Any]:
    return column(name, sa.Double, comment, null=True)


def with_interval(name: str, comment: str) -> list[sa.Column[Any]]:
    return [
        figure(name, comment),
        figure(f"{name}_low", "The low end of its interval"),
        figure(f"{name}_high", "The high end of its interval"),
    ]


def written_at(name: str, comment: str) -> sa.Column[Any]:
    return column(name, INSTANT, comment, server_default=sa.func.now())


def cell() -> sa.Column[Any]:
    return column("cell", sa.Integer, "0 is the whole test group; if it has several cells, from 1")


def metric() -> sa.Column[Any]:
    return column("metric", sa.Text, "orders or revenue")


def is_final() -> sa.Column[Any]:
    return column("is_final", sa.Boolean, "False until the test and its cooldown are over")


def upgrade() -> None:
    create_launches()
    create_readouts()
    tables = {"of_a_launch": OF_A_LAUNCH, "of_a_revision": OF_A_REVISION}
    op.execute(statement("experiments/write_once", **tables))
    op.execute(statement("experiments/current_views", **tables))


def create_launches() -> None:
    table(
        "experiments",
        "One row per launched experiment; never changed",
        column("design_id", sa.Text, "The design; null for the user's own arms", null=True),
        column("start_date", sa.Date, "The first day of the test"),
        column("end_date", sa.Date, "Its planned last day"),
        column("cooldown_days", sa.Integer, "Days after it on which late effects still count"),
        column("channel", sa.Text, "The channel whose spend counts; null for all", null=True),
        column("test_type", sa.Text, "hold-back, heavy-up or go-dark"),
        column("metric", sa.Text, "What the verdict is on: orders or revenue"),
        column("method", sa.Text, "weighted, tbr or synthetic_control"),
        column("alpha", sa.Double, "The chance of a false alarm, two-sided"),
        column("history_days", sa.Integer, "Days before the start that a readout learns from"),
        figure("mde", "The smallest detectable lift, as rechecked at launch; 0.02 is 2%"),
        column("forced_despite", sa.Text, "Why the launch needed --force", null=True),
        column("segments_as_of", sa.Date, "The segments run that was frozen", null=True),
        column("split", JSONB, "The whole geo.Split"),
        written_at("launched_at", "When it was launched"),
        key=[],
    )
    table(
        "experiment_locations",
        "One row per experiment and place in either arm; never changed",
        column("location_id", sa.Text, "The place"),
        column("name", sa.Text, "The place's name"),
        figure("latitude", "Degrees north"),
        figure("longitude", "Degrees east"),
        column("arm", sa.Text, "test or control"),
        column("cell", sa.Integer, "The test cell, from 1", null=True),
        key=["location_id"],
    )
    table(
        "experiment_segments",
        "One row per experiment and customer segment, as they were before it; never changed",
        column("segment_id", sa.Integer, "The segment"),
        column("name", sa.Text, "Its name"),
        key=["segment_id"],
    )
    table(
        "experiment_members",
        "One row per experiment and customer; only `geoab erase` removes any",
        column("user_id", sa.Text, "The customer"),
        column("segment_id", sa.Integer, "Their segment before the start; -3 if they had none"),
        key=["user_id"],
    )
    table(
        "experiment_stops",
        "One row per experiment that was stopped early, and per cancelled one; never changed",
        column("is_cancelled", sa.Boolean, "True if it never ran"),
        column("last_day", sa.Date, "The last day that it ran", null=True),
        column("reason", sa.Text, "Why, in the user's words", null=True),
        written_at("stopped_at", "When this was recorded"),
        key=["is_cancelled"],
    )


def create_readouts() -> None:
    table(
        "experiment_readouts",
        "One row per readout run and experiment that it read",
        column("as_of", sa.Date, "The run saw only data before this"),
        column("revision", sa.Integer, "What it found, which an earlier run may have found too"),
        key=["as_of"],
    )
    revised(
        "experiment_revisions",
        "One row per distinct readout of an experiment",
        column("status", sa.Text, "running, cooldown or final"),
        is_final(),
        column("last_day", sa.Date, "The last day that is counted"),
        column("verdict", sa.Text, "pending, positive, negative or inconclusive"),
        column("caveats", JSONB, "What to beware of, in plain words"),
        column("digest", sa.Text, "A hash of all its figures"),
        written_at("published_at", "When it was written"),
        key=[],
    )
    revised(
        "experiment_results",
        "One row per experiment, revision, cell and metric",
        cell(),
        metric(),
        is_final(),
        column("verdict", sa.Text, "The sign of the lift; on the planned metric only", null=True),
        column("basis", sa.Text, "Whether the metric is gross or net, and of what"),
        figure("observed", "The test group's total on the days of the test"),
        figure("predicted", "What it would have been with no test"),
        *with_interval("lift", "observed / predicted - 1"),
        figure("p_value", "Two-sided. Before the planned end it is no ground for a decision"),
        *with_interval("incremental", "observed - predicted"),
        *with_interval("total_incremental", "The same, with the cooldown"),
        figure("incremental_spend", "The change in spend; null if any is unknown"),
        *with_interval("iroas", "total_incremental / incremental_spend, in the metric's units"),
        figure("iroas_standard_error", "The standard deviation of its error"),
        *with_interval("cost_per_order", "Spend per incremental order; null if unbounded"),
        key=["cell", "metric"],
    )
    revised(
        "experiment_days",
        "One row per result and day of the test or its cooldown",
        cell(),
        metric(),
        column("date", sa.Date, "The local day"),
        figure("observed", "The test group's total"),
        figure("predicted", "What it would have been with no test"),
        *with_interval("cumulative", "The sum of observed - predicted up to this day"),
        key=["cell", "metric", "date"],
    )
    revised(
        "experiment_segment_results",
        "One row per experiment, revision and customer segment",
        column("segment_id", sa.Integer, "The segment; -1 new, -2 guests, -3 known with none"),
        column("name", sa.Text, "Its name"),
        metric(),
        is_final(),
        figure("observed", "Its total in the test group on the days of the test"),
        figure("predicted", "What it would have been; null if it has too few orders to tell"),
        *with_interval(
            "lift", "observed / predicted - 1. The intervals hold for all segments at once"
        ),
        *with_interval("incremental", "observed - predicted"),
        figure("p_value", "Two-sided, and corrected for the number of segments"),
        key=["segment_id"],
    )
