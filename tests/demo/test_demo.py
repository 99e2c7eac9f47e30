"""Runs `geoab demo` once, and checks its output and published rows."""

import re
from pathlib import Path

import pytest

from geoab_tasks.demo.calendar import DESIGN_DAY, END
from geoab_tasks.geo.data.segment_ids import GUESTS, NEW_CUSTOMERS
from geoab_tasks.simulation.campaign import PLANTED_LIFTS, PLANTED_RETURN
from tests.commands import Command, ForkedCommand

# Ground truth: orders that the campaign added have an id prefix, which the readout ignores.
TEST_ARM_ORDERS_SQL = f"""
select
    coalesce(segment_id, case when user_id is null then {GUESTS} else {NEW_CUSTOMERS} end)
        as segment_id,
    count(*) filter (where starts_with(order_id, 'video-')) as planted,
    count(*) filter (where not starts_with(order_id, 'video-')) as organic
from source.orders
join geoab.experiment_locations using (market, location_id)
join geoab.experiments using (market, experiment)
left join geoab.experiment_members using (market, experiment, user_id)
where arm = 'test' and cancelled_at is null
    and cast(ordered_at at time zone 'Europe/Helsinki' as date)
        between experiments.start_date and end_date
group by 1
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return ForkedCommand(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def output(demo):
    return Command(demo.home)("demo")


def test_printed_split_matches_published_split(demo, output):
    assignments = demo.sql("select design_id, arm from geoab.current_geo_assignments")
    assert len(assignments) == 317
    assert assignments["design_id"][0] in output
    test_count = (assignments["arm"] == "test").sum()
    assert re.search(rf"^\s*Test +{test_count} \w+", output, re.MULTILINE)
    assert "Ready to test" in output


def test_printed_report_paths_exist(output):
    paths = re.findall(r"^Report: (.+)$", output, re.MULTILINE)
    assert paths
    for path in paths:
        assert "Data checks" in Path(path).read_text(encoding="utf-8")


def test_readout_recovers_planted_lift_and_return(demo, output):
    orders = demo.sql(TEST_ARM_ORDERS_SQL).astype(int).sum()
    results = demo.sql("select * from geoab.current_experiment_results").set_index("metric")
    low, high = results.loc["orders", ["lift_low", "lift_high"]].astype(float)
    assert 0 < low < orders["planted"] / orders["organic"] < high
    low, high = results.loc["revenue", ["iroas_low", "iroas_high"]].astype(float)
    assert 0 < low < PLANTED_RETURN < high
    assert "autumn-video (final): The video campaign raised orders by" in output
    assert "per €1 spent, above break-even." in output


def test_readout_recovers_lift_by_segment(demo, output):
    orders = demo.sql(TEST_ARM_ORDERS_SQL).astype(int).set_index("segment_id")
    true_lifts = orders["planted"] / orders["organic"]
    results = demo.sql(
        "select segment_id, lift_low, lift_high from geoab.current_experiment_segment_results"
    )
    results = (
        results.astype(float)
        .astype({"segment_id": int})
        .set_index("segment_id")
        .loc[true_lifts.index]
    )
    assert true_lifts.between(results["lift_low"], results["lift_high"]).all()

    assert true_lifts.max() == pytest.approx(PLANTED_LIFTS["deal hunters"], abs=0.05)
    assert true_lifts[NEW_CUSTOMERS] == pytest.approx(PLANTED_LIFTS["new customers"], abs=0.05)
    assert (results.loc[[true_lifts.idxmax(), NEW_CUSTOMERS], "lift_low"] > 0).all()
    assert "The effect differs by customer segment." in output


@pytest.mark.parametrize(("pipeline", "as_of"), [("geo", DESIGN_DAY), ("readout", END)])
def test_parallel_run_gives_the_serial_report(demo, output, pipeline, as_of):
    """`geoab demo` computes in one process, and `geoab run` in several."""
    report_path = demo.home / "reports" / f"{pipeline}-fi-{as_of}.html"
    serial_report = report_path.read_text(encoding="utf-8")
    report_path.unlink()
    demo("run", pipeline, "--market", "fi", "--as-of", as_of)
    assert report_path.read_text(encoding="utf-8") == serial_report
