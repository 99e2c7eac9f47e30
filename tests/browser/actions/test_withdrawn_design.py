"""It withdraws the package's design, so its file name must sort last."""

from playwright.sync_api import expect

from geoab_tasks.config import read_config
from geoab_tasks.runs.withdrawal import withdraw_runs
from tests.browser.actions.support import (
    MARKET,
    TODAY,
    open_summary,
    press_button,
    read_rows,
    submit_concurrently,
)


def test_design_of_a_withdrawn_run_needs_an_acknowledgement(up, page, design_id):
    market = read_config(up.geoab.home).get_market(MARKET)
    open_summary(up, page, design_id, "risky")
    withdraw_runs(up.store, "geo", market, str(TODAY), author="bob", reason="Wrong feed")
    assert press_button(page, "Launch the test") == 409
    expect(page.locator("main")).to_contain_text("which bob withdrew: Wrong feed.")
    assert submit_concurrently(up, page) == {(422, None)}
    page.get_by_label("I accept this risk").check()
    press_button(page, "Launch the test")
    assert "Wrong feed" in read_rows(up, "experiments", "risky")["forced_despite"].item()
