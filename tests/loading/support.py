"""Helpers that read in-memory content as a file, and that run the segments pipeline."""

import json
import tempfile
from pathlib import Path

from geoab_tasks.loading import LoadOptions, read_rows
from geoab_tasks.segments.pipeline import tasks
from tests.segments.support import run_value_tasks
from tests.support import run_tasks

INVOICE_LINES = """\
InvoiceNo,InvoiceDate,CustomerID,Quantity,UnitPrice,Product,Country
1,2026-01-31 10:01,17850.0,6,2.55,lamp,Finland
2,2026-01-31 11:00,NULL,1,9.5,lamp,Sweden
1,2026-01-31 10:00,,2,0.1,bulb,Finland
"""
INVOICE_COLUMNS = {
    "booking_id": "InvoiceNo",
    "user_id": "CustomerID",
    "booked_at": "InvoiceDate",
    "amount": "Quantity*UnitPrice",
}


def read_content(kind, content, *, name="export.csv", market_zone="UTC", **options):
    """Write `content` (text or bytes) to a temporary file `name`, and return its Rows."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_rows(kind, path, timezone=market_zone, options=LoadOptions(**options))


def read_orders(market_zone="UTC", options=None, **columns):
    """Read an orders file with the text `columns`, and valid defaults for the other columns."""
    row_count = len(next(iter(columns.values())))
    defaults = {
        "order_id": [str(number) for number in range(row_count)],
        "location_id": ["a"] * row_count,
        "ordered_at": ["2026-01-31"] * row_count,
    }
    all_columns = defaults | columns
    lines = ["\t".join(row) for row in [all_columns, *zip(*all_columns.values(), strict=True)]]
    return read_content("orders", "\n".join(lines), market_zone=market_zone, **options or {})


def to_list(column):
    """Return the values of `column`, with None for nulls."""
    return column.astype(object).where(column.notna(), None).tolist()


def get_amounts(rows):
    """Return the net amount of each order or booking that is not cancelled, by id."""
    frame = rows.frame.set_index(rows.frame.columns[0])
    if "cancelled_at" in frame:
        frame = frame[frame["cancelled_at"].isna()]
    refunds = frame["refunded_amount"].fillna(0) if "refunded_amount" in frame else 0
    return (frame["amount"] - refunds).round(6).to_dict()


def format_times(column):
    return to_list(column.dt.strftime("%Y-%m-%d %H:%M"))


def get_note(rows, *parts):
    """Return the only note that contains all `parts`."""
    (note,) = (note for note in rows.notes if all(part in note for part in parts))
    return note


def run_segments(store, market, as_of):
    """Run the segments pipeline through `publish`."""

    def score_shards(run):
        for arguments in tasks.choose_k(run):
            tasks.score(run, **arguments)

    fit_tasks = tasks.extract, tasks.validate, tasks.transform, tasks.cluster
    publish_tasks = score_shards, tasks.profile, run_value_tasks, tasks.publish
    run_tasks(store, "segments", as_of, *fit_tasks, *publish_tasks, market=market)


def decode_extras(rows):
    return [json.loads(text) for text in rows.frame["extras"]]
