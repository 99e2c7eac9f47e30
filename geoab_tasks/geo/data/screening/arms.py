"""Screens the arms' totals. If their ratio jumps, the arm that left its level is the cause."""

import numpy as np
from scipy.ndimage import median_filter

from geoab_tasks.geo.data.arrays import (
    MAD_TO_STANDARD_DEVIATION,
    Floats,
    Mask,
    compute_quantile,
    divide_or_zero,
    sum_spans,
)
from geoab_tasks.geo.data.screening.excursions import (
    Excursion,
    find_atypical_cells,
    find_excursions,
    find_final_spans,
)
from geoab_tasks.geo.data.screening.findings import create_finding
from geoab_tasks.geo.data.screening.model import (
    SpanScales,
    compute_demand,
    compute_log_ratio,
    fit_span_scales,
    lag_baseline,
)
from geoab_tasks.geo.data.screening.state import ScreeningState
from geoab_tasks.geo.data.timeline import YEAR_DAYS, Timeline

MIN_ARM_LOG_RATIO = 0.08
MIN_ARM_Z_SCORE = 4.0
MIN_CONTROL_Z_SCORE = 3.0
MAX_HOLIDAY_DAYS = 3
MAX_LOCAL_SPAN_DAYS = 4
MIN_DUPLICATION_RATIO = 1.7  # a smaller rise of the whole test arm is a campaign's flight
USUAL_DAYS = 28
MIN_BREAK_Z_SCORE = 4.0
MIN_BREAK_LOG_RATIO = 0.15
CERTAIN_BREAK_LOG_RATIO = 0.25  # from here on, a precedent in another season is no explanation


def screen_arm_history(state: ScreeningState) -> SpanScales:
    """Drop days of history on which the arms' ratio is off. Return the scales of that ratio."""
    start = state.timeline.start_row
    lagged = lag_baseline(state.baseline, state.timeline.period_days)
    observed, expected = _sum_test_arm(state, state.is_open, lagged)
    scales = fit_span_scales(
        observed[:start],
        expected[:start],
        expected[:start] > 0,
        state.order_value,
        state.timeline.period_days,
    )
    observed, expected = _sum_test_arm(state, state.is_typical)
    is_atypical = np.zeros(len(observed), dtype=bool)
    is_atypical[:start] = find_atypical_cells(observed[:start], expected[:start], scales)[:, 0]

    # Against fixed levels, since the running ones follow a change in the last week.
    observed, expected = _sum_test_arm(state, state.is_typical, state.fixed_baseline)
    spans = find_final_spans(observed[:start], expected[:start], scales, MIN_ARM_LOG_RATIO)
    rows = range(start - int(spans.lengths[0]), start)
    window_expected = expected[start:].sum(axis=0)
    log_ratio = float(compute_log_ratio(spans.levels, spans.earlier_levels)[0])
    is_lasting = spans.is_lasting(divide_or_zero(observed[start:].sum(axis=0), window_expected))[0]
    if is_lasting and abs(_measure_control_change(state, rows)[0]) < abs(log_ratio):
        excess = -log_ratio * float(window_expected[0]) / 2
        state.findings.append(
            create_finding("early_shift", state.timeline, rows, excess=excess, log_ratio=log_ratio)
        )
        is_atypical[rows.start :] = False
    else:
        is_atypical[rows.start : rows.stop] = True
    state.drop_days(is_atypical)
    return scales


def screen_arm_window(
    state: ScreeningState, phase: range, scales: SpanScales, is_explained: Mask
) -> None:
    """Attribute each jump of the arms' ratio in `phase`, leaving out `is_explained` cells."""
    rows = np.s_[phase.start : phase.stop]
    observed, expected = _sum_test_arm(state, state.is_typical & ~is_explained)
    excursions = find_excursions(
        observed[rows],
        expected[rows],
        scales,
        min_z_score=MIN_ARM_Z_SCORE,
        min_log_ratio=MIN_ARM_LOG_RATIO,
    )
    for excursion in excursions:
        found_rows = phase[excursion.rows.start : excursion.rows.stop]
        control_change, is_unusual = _measure_control_change(state, found_rows)
        code = _classify_jump(excursion, control_change, is_unusual, state.timeline)
        if code == "control_incident":
            state.drop_days(np.s_[found_rows.start : found_rows.stop])
            finding = create_finding(code, state.timeline, found_rows, log_ratio=control_change)
            state.findings.append(finding)
        elif code:
            state.findings.append(
                create_finding(
                    code,
                    state.timeline,
                    found_rows,
                    excess=excursion.excess,
                    log_ratio=excursion.log_ratio,
                )
            )


def find_control_break(state: ScreeningState, phase: range) -> None:
    """Report a control that moved for all of `phase` as it does not by itself, and alone."""
    timeline = state.timeline
    start, row_count, usual_rows = timeline.start_row, len(phase), timeline.to_row_count(USUAL_DAYS)
    demand, usual = _compute_control_demand(state)
    if row_count + usual_rows > start:
        row_count = min(row_count, start // 3)
    usual_rows = min(usual_rows, start // 3)

    def compute_levels(length: int) -> Floats:
        return divide_or_zero(sum_spans(demand, length), sum_spans(usual, length))

    earlier, later = compute_levels(usual_rows), compute_levels(row_count)
    origins = np.arange(usual_rows, start - row_count + 1)
    origins = origins[(earlier[origins - usual_rows] > 0) & (later[origins] > 0)]
    changes = compute_log_ratio(later[origins], earlier[origins - usual_rows])
    rows = np.s_[phase.start : phase.stop]
    if len(changes) < 7 or not usual[rows].any() or not earlier[start - usual_rows]:
        return
    level = np.asarray(demand[rows].sum() / usual[rows].sum())
    change = float(compute_log_ratio(level, earlier[start - usual_rows]))
    seasonal = changes[origins == start - timeline.to_row_count(YEAR_DAYS)].sum() or np.median(
        changes
    )
    spread = MAD_TO_STANDARD_DEVIATION * np.median(np.abs(changes - np.median(changes)))
    departure = min(abs(change - np.median(changes)), abs(change - seasonal))
    has_precedent = changes.min() <= change <= changes.max()
    min_departure = CERTAIN_BREAK_LOG_RATIO if has_precedent else MIN_BREAK_LOG_RATIO
    if departure < max(MIN_BREAK_Z_SCORE * spread, min_departure):
        return
    observed, expected = (values[rows].sum() for values in _sum_test_arm(state, state.is_open))
    test_change = change + float(compute_log_ratio(observed, expected))
    if abs(test_change) < abs(change) / 2 or test_change * change < 0:
        excess = float(observed - expected)
        state.findings.append(
            create_finding("control_break", state.timeline, phase, excess=excess, log_ratio=change)
        )


def _classify_jump(
    excursion: Excursion, control_change: float, is_unusual: bool, timeline: Timeline
) -> str | None:
    """The kind of finding; None for a rise of the test arm alone, which is the effect."""
    jump, test_change = excursion.log_ratio, control_change + excursion.log_ratio
    if is_unusual and abs(control_change) > abs(jump) / 2:
        is_holiday = len(excursion.rows) * timeline.period_days <= MAX_HOLIDAY_DAYS
        is_holiday |= abs(control_change) > 2 * abs(jump)
        is_control_alone = abs(test_change) < abs(control_change) / 2
        if is_holiday or (is_control_alone and abs(control_change) >= CERTAIN_BREAK_LOG_RATIO):
            return "control_incident"
        if jump * control_change < 0 and abs(control_change) > abs(test_change):
            return "arms_diverged"
    if jump < 0:
        return "test_arm_dip"
    return "test_arm_doubled" if jump >= np.log(MIN_DUPLICATION_RATIO) else None


def _sum_test_arm(
    state: ScreeningState, is_counted: Mask, baseline: Floats | None = None
) -> tuple[Floats, Floats]:
    """(days, 1) each: the test arm's total, and what the control's total implies for it."""
    observed, baseline = state.observed, state.baseline if baseline is None else baseline
    demand = compute_demand(observed, baseline, state.is_typical & state.is_control)
    is_counted = is_counted & state.is_test & (demand > 0)[:, None]
    expected = np.asarray((baseline * is_counted).sum(axis=1) * demand)
    return (observed * is_counted).sum(axis=1)[:, None], expected[:, None]


def _compute_control_demand(state: ScreeningState) -> tuple[Floats, Floats]:
    """(days,) each: the control's demand, and its mean on that weekday; 0 where it is unknown."""
    start, is_counted = state.timeline.start_row, state.is_typical & state.is_control
    demand = compute_demand(state.observed, state.fixed_baseline, is_counted)
    is_known = np.asarray(is_counted.any(axis=1))
    rows_per_week = state.timeline.rows_per_week
    weekday_sums = (
        values[:start].reshape(-1, rows_per_week).sum(axis=0)
        for values in (demand, is_known.astype(float))
    )
    return demand, divide_or_zero(*weekday_sums)[np.arange(len(demand)) % rows_per_week] * is_known


def _measure_control_change(state: ScreeningState, rows: range) -> tuple[float, bool]:
    """The log change of the control on `rows` against the days around, and if that is unusual."""
    demand, usual = _compute_control_demand(state)
    is_known, day_rows = usual > 0, np.arange(len(demand))
    levels = compute_log_ratio(demand, usual)
    is_inside = is_known & (day_rows >= rows.start) & (day_rows < rows.stop)
    if not is_inside.any():
        return 0.0, False
    to_row_count = state.timeline.to_row_count
    radius = to_row_count(USUAL_DAYS // 2)
    is_around = is_known & ~is_inside & (np.abs(day_rows - np.mean(rows)) <= radius + len(rows) / 2)
    start, level = state.timeline.start_row, levels[is_inside].mean()
    # Around a long span, the other rows may hold the fault, and these be sound.
    if len(rows) > to_row_count(MAX_LOCAL_SPAN_DAYS):
        is_around = (
            is_known
            & (day_rows < min(start, rows.start))
            & (day_rows >= rows.start - to_row_count(2 * USUAL_DAYS))
        )
    change = float(level - compute_quantile(levels, is_around, 0.5))
    history = levels[: state.timeline.start_row][is_known[: state.timeline.start_row]]
    length = min(int(is_inside.sum()), len(history))
    trend = median_filter(history, 2 * radius + 1, mode="reflect")
    residuals = sum_spans(history - trend, length) / length
    scale = MAD_TO_STANDARD_DEVIATION * np.median(np.abs(residuals))
    return change, abs(change) >= MIN_CONTROL_Z_SCORE * scale
