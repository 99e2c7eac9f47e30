"""Amendments, in Chromium."""

from urllib.parse import urlencode

import pandas as pd
from playwright.sync_api import expect

from geoab_tasks.config import read_config
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.experiments.reporting.commands import list_resolutions
from geoab_tasks.geo.design.experiment import Amendment
from geoab_tasks.runs.publish import open_partition
from tests.browser.actions.support import (
    MARKET,
    TODAY,
    get_date,
    mark_valid,
    press_button,
    read_rows,
    submit_concurrently,
)
from tests.support import run_tasks


def test_prefilled_amendment_with_more_exclusions_is_added_once(up, page, launch_running):
    path = launch_running("amended")
    locations = read_rows(up, "experiment_locations", "amended")
    location_id, location_name = locations.iloc[0][["location_id", "name"]]
    prefilled = [
        (key, str(get_date(-day))) for key in locations["location_id"] for day in range(8, 58)
    ]
    query = {"exclude": [f"{key}:{day}:{day}" for key, day in prefilled], "extend_days": 7}
    page.goto(f"{up.url}{path}/amend?{urlencode(query | {'accept': 'spend_leak'}, doseq=True)}")
    page.locator("input[name=exclude]").first.uncheck()
    page.get_by_text("Select more days").click()
    page.get_by_label("Search locations").fill(location_name)
    page.locator(".picker").get_by_label(location_name).check()
    page.get_by_label("From", exact=True).fill(str(get_date(-3)))
    assert press_button(page, "Add another range") == 422
    expect(page.get_by_role("alert")).to_contain_text("set “From” and “To”")
    page.get_by_label("To", exact=True).fill(str(get_date(-2)))
    assert press_button(page, "Add another range") == 200
    page.get_by_label("All locations").check()
    for label in "From", "To":
        page.get_by_label(label, exact=True).fill(str(TODAY))
    page.get_by_label("Reason").fill("Stock-out\n<i>twice</i>")
    page.get_by_label("Days to add").press("Enter")
    expect(page.locator("main")).to_contain_text(f"end moves to {get_date(27)}")
    assert read_rows(up, "experiment_amendments", "amended").empty

    assert submit_concurrently(up, page) == {(303, path)}
    press_button(page, "Amend the test")
    assert page.url == up.url + path
    with up.store.connect() as connection:
        (amendment,) = registry.read_experiment(connection, MARKET, "amended").amendments
    assert (amendment.author, amendment.extend_days) == ("analyst", 7)
    assert amendment.accepted_codes == ("spend_leak",)
    assert amendment.reason == "Stock-out\n<i>twice</i>"
    assert {(row.location_id, str(row.start), str(row.end)) for row in amendment.exclusions} == {
        *((key, day, day) for key, day in prefilled[1:]),
        (location_id, str(get_date(-3)), str(get_date(-2))),
        ("*", str(TODAY), str(TODAY)),
    }


def test_link_of_a_finding_with_many_locations_prefills_them_all(up, page, launch_running):
    path, location_ids = launch_running("blocked"), tuple(map(str, range(2000)))
    dip = Diagnostic("test_location_dip", "blocking", "A dip.", location_ids, TODAY, get_date(1))

    def publish_readout(run):
        mark_valid(run)
        run.add_diagnostic(dip, experiment="blocked")
        with open_partition(run) as partition:
            readouts = pd.DataFrame({"experiment": ["blocked"], "revision": 1})
            partition.replace("experiment_readouts", readouts)

    url = f"{up.url}{path}/amend?{urlencode(list_resolutions(dip)[0].query, doseq=True)}"
    assert page.goto(url).status == 409
    market = read_config(up.geoab.home).get_market(MARKET)
    run_tasks(up.store, "readout", TODAY, lambda *_: None, publish_readout, market=market)
    page.goto(url)
    checkboxes = page.locator("input[name=exclude]:checked")
    assert set(checkboxes.evaluate_all("inputs => inputs.map((input) => input.value)")) == {
        f"{location_id}:{TODAY}:{get_date(1)}" for location_id in location_ids
    }
    expect(page.get_by_text("A dip.")).to_be_visible()


def test_stale_amendment_keeps_its_values(up, page, launch_running):
    page.goto(up.url + launch_running("stale") + "/amend")
    page.get_by_label("Reason").fill("Too few days")
    assert press_button(page, "Review the amendment") == 422
    expect(page.get_by_role("alert")).to_contain_text("Use “Exclude days”, “Days to add” or")
    page.get_by_label("Days to add").fill("7")
    press_button(page, "Review the amendment")
    amend_experiment(up.store, MARKET, "stale", Amendment("Holiday", "bob", extend_days=7))
    assert press_button(page, "Amend the test") == 409
    expect(page.locator("main")).to_contain_text("extends the test by 7 days. “Holiday”")
    expect(page.get_by_label("Reason")).to_have_value("Too few days")
    expect(page.get_by_label("Days to add")).to_have_value("7")
    assert len(read_rows(up, "experiment_amendments", "stale")) == 1
    press_button(page, "Review the amendment")
    press_button(page, "Amend the test")
    assert list(read_rows(up, "experiment_amendments", "stale")["author"]) == ["bob", "analyst"]
    page.goto(f"{page.url}/amend/review")  # as after a reload of Airflow's page
    expect(page.get_by_label("Days to add")).to_be_visible()
