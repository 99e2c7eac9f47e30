"""Launches, in Chromium."""

from urllib.parse import quote

import pandas as pd
from playwright.sync_api import expect

from geoab_tasks.cli.options import get_author
from tests.browser.actions.support import (
    MARKET,
    PREFIX,
    cancel_experiments,
    get_date,
    open_summary,
    press_button,
    read_rows,
    submit_concurrently,
)
from tests.support import execute_sql

LAUNCH_TABLES = ("experiments", "experiment_locations", "experiment_segments", "experiment_members")


def test_browser_launch_equals_cli_launch(up, page, design_id, run_cli):
    page.goto(f"{up.url}{PREFIX}/designs/{design_id}/launch")
    expect(page.get_by_label("First day")).to_have_value(str(get_date(7)))
    page.get_by_label("Name").fill("kevät 1")
    page.get_by_label("Days").fill("21")
    page.get_by_label("Channel", exact=True).fill("video")
    page.get_by_label("In the test locations").select_option("heavy-up")
    page.get_by_label("Metric").select_option("revenue")
    page.get_by_text("More options").click()
    page.get_by_label("Cooldown").fill("7")
    page.get_by_label("Alternative").select_option("greater")
    page.get_by_label("Method").select_option("tbr")
    assert press_button(page, "Review the launch") == 200
    page.get_by_role("link", name="Change").click()
    expect(page.get_by_label("Method")).to_have_value("tbr")
    page.get_by_label("Name").press("Enter")
    expect(page.locator("h1")).to_have_text("Launch kevät 1")
    page.wait_for_load_state()
    summary, listed_rows = page.locator("main").inner_text(), page.locator(".list tbody tr").count()
    assert read_rows(up, "experiments", "kevät 1").empty
    press_button(page, "Launch the test")
    assert page.url == f"{up.url}{PREFIX}/experiments/{quote('kevät 1')}"

    cancel_experiments(up)
    options = "--days 21 --channel video --type heavy-up --metric revenue --cooldown 7"
    options += f" --alternative greater --method tbr --start {get_date(7)} --design {design_id}"
    run_cli("experiment", "launch", "by-cli", *options.split())
    for table in LAUNCH_TABLES:
        by_browser, by_cli = (
            read_rows(up, table, name).drop(
                columns=["experiment", "author", "launched_at"], errors="ignore"
            )
            for name in ("kevät 1", "by-cli")
        )
        assert len(by_browser)
        pd.testing.assert_frame_equal(by_browser, by_cli, check_exact=True)
    experiments = read_rows(up, "experiments").set_index("experiment")
    assert list(experiments["author"][["kevät 1", "by-cli"]]) == ["analyst", get_author()]
    assert f"{experiments['mde']['kevät 1']:.1%}" in summary
    assert "Customers stay in their segments" in summary
    assert listed_rows == len(read_rows(up, "experiment_locations", "by-cli"))


def test_repeated_confirmation_launches_once_and_another_launch_is_refused(up, page, design_id):
    open_summary(up, page, design_id, "twice")
    assert submit_concurrently(up, page) == {(303, f"{PREFIX}/experiments/twice")}
    press_button(page, "Launch the test")
    assert page.url == f"{up.url}{PREFIX}/experiments/twice"
    assert len(read_rows(up, "experiments", "twice")) == 1

    open_summary(up, page, design_id, "second", 8)
    expect(page.get_by_role("alert")).to_contain_text("twice uses")
    expect(page.get_by_role("alert")).not_to_contain_text("geoab")
    page.get_by_label("Days").fill("0")
    assert press_button(page, "Review the launch") == 422
    expect(page.get_by_role("alert")).to_contain_text("“Days” is 0")
    expect(page.get_by_label("Name")).to_have_value("second")


def test_confirmation_is_refused_if_its_name_was_taken(up, page, design_id, launch_running):
    open_summary(up, page, design_id, "taken")
    launch_running("taken", "--days", 7)
    assert press_button(page, "Launch the test") == 409
    expect(page.get_by_role("alert")).to_contain_text("Choose another name")


def test_changed_data_shows_the_summary_again(up, page, design_id):
    open_summary(up, page, design_id, "changed")
    execute_sql(up.store, f"update source.orders set amount = amount * 2 where market = '{MARKET}'")
    assert press_button(page, "Launch the test") == 409
    expect(page.get_by_role("alert")).to_contain_text("has changed since your summary")
    assert read_rows(up, "experiments", "changed").empty
    press_button(page, "Launch the test")
    assert len(read_rows(up, "experiments", "changed")) == 1
