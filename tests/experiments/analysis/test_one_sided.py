"""One-sided tests: their verdicts, their early looks and their wording."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from geoab_tasks.experiments.analysis.sequential import decide_verdict, list_interim_looks
from geoab_tasks.experiments.reporting.summary import summarize_readout
from geoab_tasks.geo import measure_lift
from geoab_tasks.geo.estimation.distribution import ErrorDistribution
from tests.experiments.analysis.test_readout import PLAN, read_out
from tests.experiments.support import SPLIT, START, build_daily, get_test_date


def build_plan(alternative, **options):
    return replace(PLAN, split=replace(SPLIT, alternative=alternative), **options)


def summarize(readout):
    return summarize_readout(readout, market="fi", currency="€", basis={"orders": "gross"})


@pytest.mark.parametrize(
    ("alternative", "verdict"), [("greater", "positive"), ("less", "negative")]
)
def test_looks_keep_the_false_positive_rate_and_the_direction(alternative, verdict):
    """Independent looks are the worst case for the bound of 1.05 alpha."""
    plan, rng, test_count = build_plan(alternative), np.random.default_rng(0), 4000
    distribution = ErrorDistribution(1.0, 20.0, alternative)
    looks = [*list_interim_looks(plan), plan.end]

    def draw_verdicts():
        lifts = {
            day: SimpleNamespace(relative=error, p_value=distribution.compute_p_value(error))
            for day, error in zip(looks, rng.standard_t(20, len(looks)), strict=True)
        }
        verdicts = {decide_verdict(plan, day, lifts.get)[0] for day in looks[-2:]}
        return verdicts - {"pending", "inconclusive"}

    outcomes = [draw_verdicts() for _ in range(test_count)]
    assert set().union(*outcomes) == {verdict}
    assert sum(map(bool, outcomes)) / test_count == pytest.approx(0.105, abs=0.015)


def test_a_one_sided_test_shows_a_smaller_effect():
    null = measure_lift(build_daily(), SPLIT, start=START, end=get_test_date(27))
    distribution = ErrorDistribution(null.standard_error, null.degrees_of_freedom)
    rows = build_daily((1 + distribution.compute_margin(0.15)) / (1 + null.relative) - 1)
    two_sided, greater = read_out(rows), read_out(rows, build_plan("greater"))
    assert (two_sided.main.verdict, greater.main.verdict) == ("inconclusive", "positive")
    assert greater.main.p_value == pytest.approx(two_sided.main.p_value / 2)
    assert two_sided.main.lift_low < 0 < greater.main.lift_low
    assert "80% interval" in summarize(greater).text
    assert "one-sided p" in summarize(greater).text


@pytest.mark.parametrize(
    ("alternative", "lift", "found"), [("greater", -0.3, "fall"), ("less", 0.3, "rise")]
)
def test_an_effect_in_the_other_direction_is_no_verdict_and_is_shown(alternative, lift, found):
    plan, rows = build_plan(alternative), build_daily(lift)
    interim, final = read_out(rows, plan, days=14), read_out(rows, plan)
    assert (interim.main.verdict, final.main.verdict) == ("pending", "inconclusive")
    for readout in interim, final:
        assert "opposite_effect" in [diagnostic.code for diagnostic in readout.diagnostics]
    assert summarize(final).tone == "warn"
    assert summarize(final).headline.endswith(f"the data points to a {found}")
    assert "Chance can explain" not in summarize(final).text


def test_a_go_dark_test_for_a_rise_is_called_a_mistake():
    readout = read_out(build_daily(-0.3), build_plan("greater", test_type="go-dark"))
    assert "probably a mistake" in summarize(readout).text
