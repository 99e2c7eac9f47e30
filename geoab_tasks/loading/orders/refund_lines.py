"""Moves the negative lines of a booking from its `amount` to its refund columns.

Segmentation can distinguish a refunded booking from a free one only if `amount` is gross.
"""

import pandas as pd

from geoab_tasks.loading.orders.line_records import LineRecord, RecordedLine
from geoab_tasks.loading.schema import REFUND_COLUMNS


def _list_refund_lines(record: LineRecord) -> list[RecordedLine]:
    """Return the negative lines, or none if there is no sale: then `amount` stays negative."""
    has_sale = any(line.amount > 0 for line in record.lines)
    return [line for line in record.lines if has_sale and line.amount < 0]


def sum_refund_lines(record: LineRecord) -> float:
    """Return the total of the refund lines, as a positive amount."""
    return round(-sum(line.amount for line in _list_refund_lines(record)), 9)


def add_refund_columns(bookings: pd.DataFrame) -> pd.DataFrame:
    """Add those of REFUND_COLUMNS that `bookings` lacks, as nulls."""
    dtypes = zip(REFUND_COLUMNS, ("float64", bookings["booked_at"].dtype), strict=True)
    return bookings.assign(
        **{
            name: pd.Series(index=bookings.index, dtype=dtype)
            for name, dtype in dtypes
            if name not in bookings
        }
    )


def split_refund_lines(bookings: pd.DataFrame, line_records: pd.Series) -> pd.DataFrame:
    """Convert `amount` from net to gross, and set REFUND_COLUMNS from the negative lines."""
    candidates = line_records[line_records.str.contains("-", regex=False, na=False)]
    refunds = {
        index: (sum_refund_lines(record), max(line.time for line in lines))
        for index, text in candidates.items()
        if (lines := _list_refund_lines(record := LineRecord.from_json(text)))
    }
    if not refunds:
        return bookings
    totals = pd.DataFrame.from_dict(refunds, orient="index", columns=list(REFUND_COLUMNS))
    totals["refunded_at"] = pd.to_datetime(totals["refunded_at"], unit="s", utc=True)
    bookings = add_refund_columns(bookings)
    rows = bookings.loc[totals.index]
    bookings.loc[rows.index, "amount"] = (rows["amount"] + totals["refunded_amount"]).round(9)
    # A refund column or status describes the same refund as the lines, so they are not added.
    for name in REFUND_COLUMNS:
        bookings.loc[rows.index, name] = rows[name].where(rows[name] > totals[name], totals[name])
    return bookings
