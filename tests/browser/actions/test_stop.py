"""Stops and cancellations, in Chromium."""

from playwright.sync_api import expect

from geoab_tasks.cli.options import get_author
from tests.browser.actions.support import (
    TODAY,
    get_date,
    press_button,
    read_rows,
    submit_concurrently,
)


def test_stop_is_recorded_once_and_limits_what_is_offered(up, page, launch_running, run_cli):
    path = launch_running("stopped")
    page.goto(f"{up.url}{path}/stop")
    expect(page.get_by_label("Last day")).to_have_value(str(TODAY))
    page.get_by_label("Last day").fill(str(get_date(-8)))
    page.get_by_label("Reason").fill("Budget cut")
    assert press_button(page, "End the test") == 422
    expect(page.get_by_role("alert")).to_contain_text("If it never ran, use “Cancel it”")
    page.get_by_label("Last day").fill(str(get_date(-1)))
    assert submit_concurrently(up, page) == {(303, path)}
    page.get_by_label("Last day").fill(str(TODAY))
    assert press_button(page, "End the test") == 409
    expect(page.get_by_label("Reason")).to_have_value("Budget cut")

    page.goto(f"{up.url}{path}/amend")
    expect(page.get_by_label("Days to add")).to_have_count(0)
    page.goto(f"{up.url}{path}/stop")
    expect(page.get_by_label("Last day")).to_have_count(0)
    page.get_by_label("Cancel it").check()
    page.get_by_label("Reason").fill("It never ran")
    press_button(page, "End the test")
    assert page.url == up.url + path
    stops = read_rows(up, "experiment_stops", "stopped")
    assert stops[["is_cancelled", "author", "reason"]].to_numpy().tolist() == [
        [False, "analyst", "Budget cut"],
        [True, "analyst", "It never ran"],
    ]
    for action in "amend", "stop":
        page.goto(f"{up.url}{path}/{action}")
        expect(page.locator("main form")).to_have_count(0)

    launch_running("stopped-by-cli")
    run_cli("experiment", "stop", "stopped-by-cli")
    assert read_rows(up, "experiment_stops", "stopped-by-cli")["author"].item() == get_author()
