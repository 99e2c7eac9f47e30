"""The geo report as a saved file, in Chromium."""

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from geoab_tasks.geo.pipeline import tasks
from geoab_tasks.simulation.markets import simulate_market
from tests.browsers import launch_browser
from tests.geo.support import TASKS
from tests.reports.support import list_label_faults
from tests.support import insert_rows, make_market, run_query, run_tasks

MARKET = simulate_market(16, 140, seed=2, events=False)
AS_OF = MARKET.get_date(133)
NAMES = {"p0000": "Jyväskylä", "p0001": "=SUM(A1) <b>"}


@pytest.fixture(scope="module")
def designed(create_store, browser_available):
    store, ids, daily = create_store(), MARKET.locations["location_id"], MARKET.to_daily()
    locations = MARKET.locations.assign(name=ids.replace(NAMES), steerable=ids != "p0000")
    insert_rows(store, "locations", locations)
    daily = daily.assign(date=daily["date"].dt.date, revenue=daily["orders"] * 30)
    insert_rows(store, "daily_orders", daily)
    settings = {"restarts": 10, "max_k": 5, "metric": "revenue", "cost_per_incremental_unit": 0.5}
    market = make_market(geo=settings, readout={"currency": "€"})
    run_tasks(store, "geo", AS_OF, *TASKS, tasks.report, market=market)
    return store


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture
def page(designed, browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(run_query(designed, "select html from geoab.reports")["html"].item(), "utf-8")
    with browser.new_page() as page:
        page.goto(path.as_uri())
        yield page


def read_stored(store, column):
    """Return `column` of geo_design_locations, by location id and design id."""
    rows = run_query(store, "select * from geoab.geo_design_locations")
    return rows.pivot(index="location_id", columns="design_id", values=column)


def read_list(page):
    """Return the visible rows. A design's heading ends in its id."""
    headings = [text.split("\n")[-1] for text in page.locator("#locations th").all_inner_texts()]
    rows = page.locator("#locations tbody tr:visible").all_inner_texts()
    return pd.DataFrame([row.split("\t") for row in rows], columns=headings).set_index("Id")


def test_the_list_has_every_location_in_every_design(designed, page):
    arms, listed = read_stored(designed, "arm"), read_list(page)
    assert arms.shape[0] == 16
    assert arms.shape[1] > 1
    assert listed[arms.columns].map(str.lower).to_dict() == arms.to_dict()
    assert listed.loc["p0000", "Why excluded"] == "ads cannot be steered to it"
    assert listed.loc["p0001", "Location"] == NAMES["p0001"]


def test_the_list_sorts_and_searches_and_prints_in_full(page):
    page.locator("#locations").get_by_role("button", name="Orders a day").click()
    assert (
        read_list(page)["Orders a day"].str.replace(",", "").astype(float).is_monotonic_increasing
    )
    page.get_by_label("Search locations").fill("jyvas")
    assert list(read_list(page).index) == ["p0000"]
    page.emulate_media(media="print")
    expect(page.locator("#locations tbody tr:visible")).to_have_count(16)


def test_the_csv_downloads_with_the_stored_arms_and_no_formula(designed, page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == f"fi-locations-{AS_OF}.csv"
    assert download.value.path().read_bytes().startswith(b"\xef\xbb\xbflocation_id,")
    rows = pd.read_csv(download.value.path(), index_col="location_id").fillna("")
    for column in ("arm", "reason"):
        stored = read_stored(designed, column).add_prefix(f"{column}_").fillna("")
        assert rows[stored.columns].to_dict() == stored.to_dict()
    assert rows.loc[list(NAMES), "name"].tolist() == ["Jyväskylä", "'=SUM(A1) <b>"]


def test_amounts_have_the_currency(designed, page):
    best = run_query(designed, "select * from geoab.geo_splits where rank = 1").iloc[0]
    budget = f"€{best['budget_needed']:,.0f}"
    expect(page.locator(".key-figures")).to_contain_text(budget)
    expect(page.locator(".verdict")).to_contain_text(f"€{best['incremental_needed']:,.0f} in extra")
    assert budget in run_query(designed, "select summary from geoab.reports")["summary"].item()


def test_labels_fit_and_only_charts_of_the_arms_have_their_colors(page):
    page.get_by_text("Correlations between regions").click()
    assert list_label_faults(page) == []
    titles = page.locator('figure:has([style*="var(--control,"]) h3').all_inner_texts()
    assert titles == ["The arms", "Both arms, day by day"]
    titles = page.locator('figure:has([style*="var(--test,"]) h3').all_inner_texts()
    assert titles[2:] == ["Does the test group represent the market?", "Merged into regions"]
