"""The text summary that `geoab run segments` prints."""

from collections.abc import Mapping, Sequence

import pandas as pd

from geoab_tasks.formatting import format_count, format_estimate, format_percent
from geoab_tasks.segments.features.categories import Category
from geoab_tasks.segments.reporting.outlook import ValueOutlook


def format_summary(
    segments: pd.DataFrame,
    categories: Sequence[Category],
    unused_columns: Mapping[str, str],
    outlook: ValueOutlook | None,
) -> str:
    """Return a table of `segments`, the value forecast, and the used and unused columns."""
    lines = [
        f"{len(segments)} segments of {format_count(segments['customers'].sum(), 'customer')}.",
        *_format_table(segments, outlook),
        *(_format_outlook(outlook) if outlook else []),
    ]
    # Semicolons separate the items, which may contain commas.
    if categories:
        items = (f"{category.column} ({category.treatment})" for category in categories)
        lines.append(f"Categories used: {'; '.join(items)}.")
    if unused_columns:
        items = (f"{column} ({reason})" for column, reason in unused_columns.items())
        lines.append(f"Columns left out: {'; '.join(items)}.")
    return "\n".join(lines)


def _format_table(segments: pd.DataFrame, outlook: ValueOutlook | None) -> list[str]:
    columns = {
        "id": segments["segment_id"].map(str),
        "customers": segments["customer_share"].map(format_percent, digits=0),
    }
    if segments["revenue"].any():
        columns["revenue"] = segments["revenue_share"].map(format_percent, digits=0)
    if outlook:
        expected = outlook.segments["expected"].reindex(columns["id"])
        heading = "expected" if outlook.has_amounts else "expected bookings"
        columns[heading] = expected.map(format_estimate, currency=outlook.currency)
    cells = [[heading, *column] for heading, column in columns.items()]
    widths = [2 + max(map(len, column)) for column in cells]
    return [
        "".join(map(str.rjust, row, widths)) + f"  {name}"
        for name, *row in zip(["name", *segments["name"]], *cells, strict=True)
    ]


def _format_outlook(outlook: ValueOutlook) -> list[str]:
    totals, holdout = outlook.totals, outlook.holdout
    lines = [
        f"Expected from today's customers, {outlook.start} to {outlook.end}: about "
        f"{outlook.describe_value(totals['expected'])}, from "
        f"{outlook.format_buyers(totals['expected_buyers'], totals['customers'])} buyers.",
        holdout.describe_total_error()
        + ("" if holdout.is_total_reliable else " It is too uncertain to budget on."),
        holdout.describe_selection(),
    ]
    for cell in outlook.protected_cells.head(1).itertuples():
        lines.append(
            f"Protect {format_count(cell.customers, 'customer')}, expected to bring "
            f"{outlook.describe_value(cell.expected)}: "
            f"{outlook.format_command(cell.segment, cell.value_tier)}"
        )
    if at_risk_count := totals["customers_at_risk"]:
        amount = format_estimate(totals["revenue_at_risk"], outlook.currency)
        lines.append(
            f"Win back {format_count(at_risk_count, 'lapsing customer')}"
            + (f", with {amount} at risk" if outlook.has_amounts else "")
            + f": {outlook.format_win_back_command()}"
        )
    return lines
