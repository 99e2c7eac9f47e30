"""The readout DAG's tasks, on a real results store."""

import pytest
from sqlalchemy.exc import IntegrityError

from geoab_tasks.errors import DataError, NothingToDoError
from geoab_tasks.experiments import registry
from geoab_tasks.geo import Split
from tests.experiments.support import LOCATION_IDS, SPLIT, START, fill_store, get_test_date
from tests.support import execute_sql, insert_rows, run_query

NAMES = {LOCATION_IDS[0]: "=SUM(A1)", LOCATION_IDS[3]: "<b>Bold</b>"}


@pytest.fixture
def shop(store):
    return fill_store(store, lift=0.2, names=NAMES)


def add_late_orders(shop):
    execute_sql(
        shop.store,
        f"update source.daily_orders set orders = orders + 500 "
        f"where date = '{get_test_date(3)}' and location_id = '{LOCATION_IDS[0]}'",
    )


def test_a_market_without_a_running_experiment_has_nothing_to_do(shop):
    with pytest.raises(NothingToDoError):
        shop.read_out(get_test_date(5))
    shop.launch()
    with pytest.raises(NothingToDoError):
        shop.read_out(START)


def test_only_changed_figures_make_a_revision_and_backfills_displace_nothing(shop):
    shop.launch()
    shop.read_out(get_test_date(28))
    final = shop.read_current()
    assert final["is_final"].item()
    assert final["lift_low"].item() < 0.2 < final["lift_high"].item()

    shop.read_out(get_test_date(28))
    shop.read_out(get_test_date(35))
    assert len(shop.read_table("experiment_revisions")) == 1

    # Even a backfill that is dated after the revision's own run, and sees newer data.
    add_late_orders(shop)
    shop.read_out(get_test_date(10))
    shop.read_out(get_test_date(30))
    assert shop.read_current().equals(final)
    interim = shop.read_table("experiment_results", "revision = 2")
    assert not interim["is_final"].any()

    run = shop.read_out(get_test_date(36), report=True)
    assert shop.read_current()["revision"].item() == 3
    assert shop.read_current()["observed"].item() == pytest.approx(final["observed"].item() + 500)
    assert shop.read_table("experiment_results", "revision = 1 and metric = 'orders'").equals(final)
    html = shop.read_table("reports", f"extraction_id = {run.extraction_id}")["html"].item()
    assert "Revisions of the final readout" in html


def test_the_database_rejects_changes_to_a_launch_or_a_readout(shop):
    shop.launch()
    shop.read_out(get_test_date(28))
    for statement in (
        "update geoab.experiments set end_date = end_date + 7",
        "delete from geoab.experiments",
        "update geoab.experiment_locations set arm = 'control'",
        "truncate geoab.experiment_locations",
        "insert into geoab.experiment_locations values ('fi', 'spring', 'x', 'x', 0, 0, 'test', 1)",
        "insert into geoab.experiment_members values ('fi', 'spring', 'u1', 1)",
        "update geoab.experiment_results set lift = 1",
        "delete from geoab.experiment_revisions",
    ):
        with pytest.raises(IntegrityError, match="write-once"):
            execute_sql(shop.store, statement)


def test_a_finished_experiment_stays_current_after_runs_stop_reading_it(shop):
    shop.launch()
    settings = {"readout": {"revise_days": 3}}
    shop.read_out(get_test_date(28), **settings)
    shop.read_out(get_test_date(31), **settings)
    with pytest.raises(NothingToDoError, match="revise_days"):
        shop.read_out(get_test_date(32), **settings)

    shop.launch("summer", start=get_test_date(35), days=14)
    shop.read_out(get_test_date(49), **settings)
    current = shop.read_current().set_index("experiment")
    assert current["is_final"].to_dict() == {"spring": True, "summer": True}
    # Had it learnt from the treated weeks as if they were normal, it would read about -13%.
    assert abs(current.at["summer", "lift"]) < 0.05


def test_an_old_test_is_read_out_though_its_data_is_stale_short_and_gappy(shop):
    execute_sql(
        shop.store,
        f"delete from source.daily_orders where date < '{get_test_date(-42)}' "
        f"or date > '{get_test_date(27)}' "
        f"or date between '{get_test_date(-20)}' and '{get_test_date(-15)}'",
    )
    shop.launch()
    shop.read_out("2026-11-01", validation={"min_history_days": 100})
    assert shop.read_current()["is_final"].item()


def test_late_data_never_makes_a_final_readout(shop):
    execute_sql(shop.store, f"delete from source.daily_orders where date > '{get_test_date(26)}'")
    shop.launch()
    shop.read_out(get_test_date(29))
    assert not shop.read_current()["is_final"].item()
    with pytest.raises(DataError, match=f"freshness: .* as_of={get_test_date(27)} works"):
        shop.read_out(get_test_date(40))
    assert shop.read_out(get_test_date(27)).read_extraction().is_valid


def test_one_unreadable_experiment_does_not_stop_the_others(shop):
    early = Split.from_locations(test=LOCATION_IDS[:2], control=LOCATION_IDS[2:4])
    shop.launch("early", early, start=get_test_date(-175))
    with pytest.raises(DataError, match="early cannot be read out"):
        shop.read_out(get_test_date(28))
    shop.launch()
    run = shop.read_out(get_test_date(28))
    assert shop.read_current()["experiment"].tolist() == ["spring"]
    assert any("early cannot be read out" in warning for warning in run.read_extraction().warnings)

    registry.stop_experiment(shop.store, "fi", "early", last_day=None)
    assert not shop.read_out(get_test_date(28)).read_extraction().warnings


def test_the_report_opens_with_the_answer_and_keeps_names_as_text(shop):
    rows = [
        (get_test_date(n), location_id, "<i>video", 100.0)
        for n in range(28)
        for location_id in SPLIT.test_locations
    ]
    columns = ["date", "location_id", "channel", "cost"]
    insert_rows(shop.store, "spend", [dict(zip(columns, row, strict=True)) for row in rows])
    shop.launch(channel="<i>video", cooldown_days=7)
    shop.read_out(get_test_date(35), report=True, readout={"currency": "€"})
    summary, html = run_query(shop.store, "select summary, html from geoab.reports").iloc[0]

    revenue = shop.read_current("revenue").iloc[0]
    assert revenue["incremental_spend"] == 28 * 8 * 100
    assert f"returned €{revenue['iroas']:.2f} per €1 spent" in summary.splitlines()[0]
    order = ["per €1 spent", "Observed against predicted", "Daily effect", "Cumulative effect"]
    assert sorted(order, key=html.index) == order
    assert "&lt;b&gt;Bold&lt;/b&gt;" in html
    assert "<b>Bold" not in html
    assert "<i>" not in html
    assert "<td>=SUM(A1)</td>" in html
