"""Ticks for a date axis. The data is daily or weekly, so no tick is finer than a day."""

import math

import pandas as pd
from matplotlib.axes import Axes

# pandas frequencies, from finest to coarsest.
_DAY_FREQUENCIES = ("D", "2D", "W-MON", "2W-MON")
_MONTH_FREQUENCIES = ("MS", "2MS", "QS", "2QS", "YS", "2YS", "5YS", "25YS")
_INCHES_PER_TICK = 0.72


def set_date_ticks(axes: Axes) -> None:
    """Label the x axis as "5 Jan" or "Jan", with the year under its first tick."""
    if axes.dataLim.width == 0:  # matplotlib would show four years around a single date
        axes.set_xlim(axes.dataLim.x0 - 1.5, axes.dataLim.x0 + 1.5)
    low, high = axes.get_xlim()  # in days since 1970
    first_day, last_day = (
        pd.Timestamp(day, unit="D") for day in (math.ceil(low), math.floor(high))
    )
    max_tick_count = axes.bbox.width / axes.figure.dpi / _INCHES_PER_TICK + 1
    for frequency in _DAY_FREQUENCIES + _MONTH_FREQUENCIES:
        ticks = pd.date_range(first_day, last_day, freq=frequency)
        if frequency == "W-MON" and len(ticks) < 3:
            ticks = pd.date_range(first_day, last_day, freq="4D")
        if len(ticks) <= max_tick_count:
            break
    labels = []
    for index, tick in enumerate(ticks):
        label = f"{tick.day} {tick:%b}" if frequency in _DAY_FREQUENCIES else f"{tick:%b}"
        is_new_year = index == 0 or tick.year != ticks[index - 1].year
        labels.append(f"{label}\n{tick.year}" if is_new_year else label)
    axes.set_xticks(ticks, labels)
