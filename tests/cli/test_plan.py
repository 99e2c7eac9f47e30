"""`geoab plan`, from files to the launch of one of its rows."""

import re

import pytest

from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(20, 140, seed=1, events=False)
AS_OF = MARKET.get_date(133)


def test_a_row_of_the_plan_is_launched_with_its_mde(migrated_geoab, tmp_path):
    geoab = migrated_geoab
    path = tmp_path / "daily.csv"
    MARKET.to_daily().assign(revenue=lambda rows: 30 * rows["orders"]).to_csv(path, index=False)
    geoab("init", "--market", "fi", "--timezone", "Europe/Helsinki")
    geoab("load", "daily-orders", path, "--market", "fi")
    output = geoab(
        *("plan", "--days", 21, 28, "--market", "fi", f"--as-of={AS_OF}"),
        *("--budget=9000", 90000, "--budget", 20000, "--assumed-return", 3),
        *("--alternative", "greater", "--start", AS_OF, "--metric", "revenue"),
        *("--force-test", "p0010", "--exclude", "p0011", "p0012"),
    )
    error = geoab("plan", "--market", "fi", "--days", 21, "--budget", 9000, fails=True)
    assert "--budget: a budget cannot be converted" in error
    assert "Give --assumed-return" in error

    rows = re.findall(
        r"([\d,]+) +\d+% +\d+ +(\d+) (\w+) +([\d.]+)%.* (yes|no|unaffordable)", output
    )
    assert [row[:2] for row in rows] == [
        (budget, days) for budget in ("9,000", "20,000", "90,000") for days in ("21", "28")
    ]
    _, days, design_id, mde, _ = next(row for row in rows if row[-1] == "yes")
    [report_path] = (geoab.home / "reports").glob("plan-fi-*.html")
    assert f"Report: {report_path}" in output
    assert design_id in report_path.read_text(encoding="utf-8")

    geoab("experiment", "launch", "x", "--market", "fi", "--design", design_id, "--start", AS_OF)
    launched = geoab.sql("select *, end_date - start_date + 1 as days from geoab.experiments")
    assert launched["alternative"][0] == "greater"
    assert launched["metric"][0] == "revenue"
    arms = geoab.sql("select location_id, arm from geoab.experiment_locations")
    arms = dict(zip(arms["location_id"], arms["arm"], strict=True))
    assert (arms["p0010"], arms.get("p0011"), arms.get("p0012")) == ("test", None, None)
    assert launched["days"][0] == days
    assert 100 * float(launched["mde"][0]) == pytest.approx(float(mde), abs=0.051)
