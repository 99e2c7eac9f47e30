"""The life of a run: extractions, staging, validation results, the ledger and reports."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table, market_column
from geoab_tasks.warehouse.statements import statement

revision = "0002"
down_revision = "0001"


def partition_columns() -> list[sa.Column[Any]]:
    return [
        column("pipeline", sa.Text, "geo, segments, readout or site"),
        market_column(),
        column("as_of", sa.Date, "The local date of the cutoff"),
        column("cutoff", INSTANT, "The run saw only data before this instant"),
    ]


def extraction_column() -> sa.Column[Any]:
    parent = sa.ForeignKey("geoab.extractions.extraction_id", ondelete="CASCADE")
    return sa.Column("extraction_id", sa.BigInteger, parent, comment="The extraction")


def upgrade() -> None:
    create_table(
        "extractions",
        "One row per attempt at a run, published or not",
        sa.Column("extraction_id", sa.BigInteger, sa.Identity(), comment="Grows with each attempt"),
        *partition_columns(),
        column("airflow_run_id", sa.Text, "The DAG run that made it", null=True),
        column("config", JSONB, "The market's settings, with defaults filled in"),
        column("input_hash", sa.Text, "Of all that was extracted; null until done", null=True),
        column("is_valid", sa.Boolean, "Whether it passed validation; null until then", null=True),
        column("inputs", JSONB, "The earlier state that the run used", server_default="{}"),
        column("warnings", JSONB, "What the run's tasks noticed", server_default="[]"),
        column("started_at", INSTANT, "When the extraction began", server_default=sa.func.now()),
        key=["extraction_id"],
    )
    op.create_index("extractions_by_run", "extractions", ["airflow_run_id"], schema="geoab")
    create_table(
        "staging",
        "What a run's tasks hand to each other; deleted after staging_days",
        extraction_column(),
        column("name", sa.Text, "The frame or document"),
        column("part", sa.Integer, "Large frames are stored in parts"),
        column("has_user_ids", sa.Boolean, "Whether `geoab erase` must search it"),
        column("content", sa.LargeBinary, "Parquet or JSON"),
        key=["extraction_id", "name", "part"],
    )
    # Parquet is compressed already.
    op.execute("alter table geoab.staging alter column content set storage external")
    create_table(
        "validation_results",
        "One row per check of each extraction, also of those that stopped the run",
        extraction_column(),
        *partition_columns(),
        column("position", sa.Integer, "The order of the checks"),
        column("name", sa.Text, "The check"),
        column("severity", sa.Text, "fail stops the run; warn does not"),
        column("passed", sa.Boolean, "True also for dirt within its limit"),
        column("failing_rows", sa.BigInteger, "How many rows, orders or days it found"),
        column("message", sa.Text, "What it found, in plain words; empty if nothing"),
        key=["extraction_id", "position"],
    )
    create_table(
        "runs",
        "The ledger: one row per published run",
        *partition_columns(),
        extraction_column(),
        column("input_hash", sa.Text, "Of all that was extracted, earlier state included"),
        column("config_hash", sa.Text, "Of the market's settings"),
        column("code_version", sa.Text, "geoab's version"),
        column("inputs", JSONB, "The earlier state that the run used, by name"),
        column("row_counts", JSONB, "Rows published, by table"),
        column("warnings", JSONB, "What the run's tasks noticed"),
        column("published_at", INSTANT, "When it was published", server_default=sa.func.now()),
        key=["pipeline", "market", "cutoff"],
    )
    op.create_index("runs_by_extraction", "runs", ["extraction_id"], unique=True, schema="geoab")
    op.execute(statement("publish/current_runs_view"))
    create_table(
        "reports",
        "One row per published run",
        sa.Column(
            "extraction_id",
            sa.BigInteger,
            sa.ForeignKey("geoab.runs.extraction_id", ondelete="CASCADE"),
            comment="The published extraction",
        ),
        *partition_columns(),
        column("summary", sa.Text, "The answer, in a few lines of plain text"),
        column("html", sa.Text, "The self-contained report"),
        key=["extraction_id"],
    )
