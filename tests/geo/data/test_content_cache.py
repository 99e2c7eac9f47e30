"""Caches that are keyed by content never change a result."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.geo.data.content_cache import cache_by_content
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.geo.data.timeline import build_timeline
from geoab_tasks.geo.estimation.holdout import Holdout
from geoab_tasks.geo.estimation.noise import fit_noise_model
from geoab_tasks.geo.estimation.weighted import WeightedEstimator
from geoab_tasks.simulation.markets import simulate_market

PANEL = build_panel(simulate_market(6, 77, seed=0, events=False).to_daily())
IS_HISTORY = np.arange(77) < 70
HISTORY = PANEL.select_days(IS_HISTORY)
TIMELINE = build_timeline(HISTORY, HISTORY.next_day, PANEL.select_days(~IS_HISTORY), 7)
HOLDOUT = Holdout(range(42, 49), range(42, 49))


def test_a_result_is_reused_only_for_equal_arguments():
    copy_values, values = cache_by_content(np.copy), np.arange(6.0)
    result = copy_values(values)
    assert copy_values(values.copy()) is result
    assert copy_values(values.reshape(2, 3)).shape == (2, 3)
    values[0] = 9
    assert copy_values(values)[0] == 9


@given(
    field=st.sampled_from(["values", "expected", "is_open", "is_typical", "order_counts"]),
    row=st.integers(0, 76),
)
def test_a_shared_noise_model_equals_the_timelines_own(field, row):
    is_typical = TIMELINE.is_typical.copy()
    is_typical[::2, 0] = False
    timeline = replace(
        TIMELINE,
        expected=TIMELINE.values * 1.1,
        is_typical=is_typical,
        order_counts=TIMELINE.values * 2,
    )
    matrix = getattr(timeline, field).copy()
    matrix[row, 0] = 0
    changed = replace(timeline, **{field: matrix})

    first, second = (
        WeightedEstimator(version).get_noise_model(HOLDOUT) for version in (timeline, changed)
    )
    expected = fit_noise_model(changed, HOLDOUT.evaluated_rows, HOLDOUT.held_out_rows)
    assert (second.variances == expected.variances).all()
    assert (second.test_multipliers == expected.test_multipliers).all()
    assert second is first or row < timeline.start_row
