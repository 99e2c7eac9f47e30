"""The charts of one experiment's section."""

import datetime as dt
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.results import DailyResult
from geoab_tasks.experiments.reporting.report import build_location_lift_frame, build_segment_frame
from geoab_tasks.formatting import format_compact
from geoab_tasks.geo.data.periods import get_period_name
from geoab_tasks.reports import canvas, charts, maps

MAX_MARKED_WAVES = 5
MAX_CHARTED_LOCATIONS = 12
_HALF_DAY = pd.Timedelta(hours=12)


def draw_charts(
    readout: Readout, currency: str, locations: pd.DataFrame | None = None
) -> dict[str, Markup]:
    """Return SVG by name. The map needs `locations`: the arms' rows, with their total `orders`."""
    optional_charts = {
        "segments": _draw_lifts(build_segment_frame(readout)),
        "locations": _draw_lifts(build_location_lift_frame(readout).head(MAX_CHARTED_LOCATIONS)),
        "map": None if locations is None else _draw_map(locations),
    }
    return _draw_time_charts(readout, currency) | {
        name: chart for name, chart in optional_charts.items() if chart
    }


def _draw_time_charts(readout: Readout, currency: str) -> dict[str, Markup]:
    """A withheld readout has no chart of the effect."""
    experiment, main, period_days = readout.experiment, readout.main, readout.experiment.period_days
    days = _to_frame(main.days, period_days)
    with_lead_in = _to_frame(readout.lead_in + main.days, period_days)
    last_day = min(experiment.end, readout.last_day)
    end = pd.Timestamp(last_day) + _HALF_DAY
    marks = {"Cooldown": end} if readout.last_day > experiment.end else {}
    starts = [start for start in experiment.waves if start <= last_day]
    start_marks = {"Test": _to_boundary(experiment.start)}
    if experiment.starts and len(starts) <= MAX_MARKED_WAVES:
        start_marks = {f"Wave {index + 1}": _to_boundary(day) for index, day in enumerate(starts)}
    unit = f" ({currency})" * bool(currency and main.is_money)
    rate_label = f"{main.metric} a {get_period_name(period_days)}{unit}"
    observed = charts.draw_lines(
        with_lead_in[["observed", "predicted"]].rename(columns=str.capitalize),
        y_label=rate_label,
        colors=(canvas.TEST_COLOR, canvas.CONTROL_COLOR),
        dashed=["Predicted"],
        shade=(_to_boundary(experiment.start), end),
        marks=start_marks | marks,
        wide=True,
    )
    observed_name = "observed_with_lead_in" if readout.lead_in else "observed"
    if main.is_withheld:
        return {observed_name: observed}
    draw_cumulative = partial(
        charts.draw_lines,
        days[["cumulative"]],
        y_label=main.metric + unit,
        band=(days["cumulative_low"], days["cumulative_high"]),
        level=0,
        marks=marks,
    )
    return {
        observed_name: observed,
        "daily": _draw_effects(days["observed"] - days["predicted"], end, rate_label, period_days),
        "cumulative": draw_cumulative(),
        "wide_cumulative": draw_cumulative(wide=True),
    }


def _draw_lifts(rows: pd.DataFrame) -> Markup | None:
    """Draw rows of name, lift, lift_low and lift_high. None if no row has a lift."""
    if rows.empty or rows["lift"].isna().all():
        return None
    estimates = rows.dropna(subset="lift").set_index("name")
    estimates = estimates.rename(
        columns={"lift": "estimate", "lift_low": "low", "lift_high": "high"}
    )
    return charts.draw_intervals(estimates, x_label="Lift", wide=True)


def _draw_map(locations: pd.DataFrame) -> Markup | None:
    """None if no location has coordinates."""
    has_cells = 1 < locations["cell"].max() <= len(canvas.CELL_COLORS)
    test_labels = "Cell " + locations["cell"].astype(str) if has_cells else "Test"
    dots = locations.assign(
        size=locations["orders"],
        group=locations["arm"].str.capitalize().mask(locations["arm"] == "test", test_labels),
    ).dropna(subset=["latitude", "longitude"])
    if dots.empty:
        return None
    groups = [group for group in dots["group"].unique() if group != "Control"]
    colors = dict(zip(groups, canvas.CELL_COLORS, strict=False))
    return maps.draw_location_map(dots, colors=colors | {"Control": canvas.CONTROL_COLOR})


def _to_boundary(first_day: dt.date) -> pd.Timestamp:
    return pd.Timestamp(first_day) - _HALF_DAY


def _to_frame(days: tuple[DailyResult, ...], period_days: int) -> pd.DataFrame:
    """Index each row by the middle of its period."""
    frame = pd.DataFrame(map(asdict, days))
    return frame.set_index(pd.to_datetime(frame.pop("date")) + (period_days - 1) * _HALF_DAY)


@canvas.render_as_svg
def _draw_effects(
    effects: pd.Series, test_end: pd.Timestamp, y_label: str, period_days: int
) -> Axes:
    axes = canvas.create_axes()
    colors = np.where(effects.index < test_end, canvas.ACCENT, canvas.FAINT)
    axes.bar(effects.index, effects, color=colors, width=0.75 * period_days)
    axes.axhline(0, color=canvas.MUTED, linewidth=0.8)
    axes.yaxis.set_major_formatter(lambda value, _: format_compact(round(value, 9)))
    axes.set_ylabel(y_label)
    axes.grid(axis="y")
    return axes
