"""The list of experiments and each experiment's page, in Chromium."""

import datetime as dt
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from geoab_tasks.config import read_config
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.experiments.launch import LaunchRequest, launch_experiment
from geoab_tasks.experiments.pipeline import tasks
from geoab_tasks.experiments.registry import stop_experiment
from geoab_tasks.formatting import format_day
from geoab_tasks.geo import Exclusion, Split
from geoab_tasks.geo.design.experiment import Amendment
from geoab_tasks.runs.withdrawal import withdraw_runs
from tests.browser.support import RESTRICTED_MARKET
from tests.experiments.support import (
    LOCATION_IDS,
    MARKET,
    ORDER_VALUE,
    START,
    build_daily,
    get_test_date,
)
from tests.support import execute_sql, insert_rows, run_query, run_tasks

pytestmark = pytest.mark.usefixtures("browser_available")
PATH = "/geoab/markets/results/experiments"
DAG_ID = "geoab_readout_results"
DAG_RUNS_PATH = f"/dags/{DAG_ID}/dagRuns"
AS_OF = get_test_date(28)
LOSS = "a-campaign-with-a-very-long-name-that-ran-in-the-summer-of-24"
CHANNEL = "<b>connected television and online video</b>"
LOSS_ARMS, BLOCKED_ARMS = (
    Split.from_locations(test=ids[::3], control=ids[1::3] + ids[2::3])
    for ids in (LOCATION_IDS[::2], LOCATION_IDS[1::2])
)
STOCK_OUT_ID = MARKET.orders[list(BLOCKED_ARMS.test_locations)].sum().idxmax()
CAVEAT_COUNT = 12
READOUT_TASKS = tasks.extract, tasks.validate, tasks.measure, tasks.publish


def add_caveats(run):
    for number in range(CAVEAT_COUNT):
        message = f"Caveat {number}. " + "Something in the data may matter. " * 20
        run.add_diagnostic(Diagnostic("test_caveat", "warning", message), experiment=LOSS)


def insert_data(store):
    """LOSS raises orders by 25% at a return of 2. A location of BLOCKED_ARMS has a stock-out."""
    daily = build_daily(0.25, LOSS_ARMS.test_locations)
    daily["date"] = daily["date"].dt.date
    is_treated = daily["location_id"].isin(LOSS_ARMS.test_locations) & (daily["date"] >= START)
    spend = daily[is_treated & (daily["date"] < AS_OF)]
    spend = spend[["date", "location_id"]].assign(channel=CHANNEL, cost=spend["revenue"] / 10)
    is_stock_out = daily["location_id"] == STOCK_OUT_ID
    is_stock_out &= daily["date"].between(get_test_date(8), get_test_date(16))
    daily.loc[is_stock_out, "orders"] //= 4
    daily["revenue"] = daily["orders"] * ORDER_VALUE
    locations = MARKET.locations.assign(name="<i>" + MARKET.locations["location_id"])
    for table, rows in {"locations": locations, "daily_orders": daily, "spend": spend}.items():
        insert_rows(store, table, rows, market="results")


@pytest.fixture(scope="module")
def market(up):
    path = up.geoab.home / "geoab.toml"
    settings = rf"\1, margin = 0.25 }}\nlatest_as_of = {{ readout = {AS_OF} }}"
    edited_path = path.with_suffix(".new")
    pattern = r"(?s)(\[markets\.results\].*?currency = \"€\") }"
    edited_path.write_text(re.sub(pattern, settings, path.read_text(), count=1))
    edited_path.replace(path)  # atomically, since Airflow reads it meanwhile
    market = read_config(up.geoab.home).get_market("results")
    insert_data(up.store)

    def launch(name, arms, start, **options):
        request = LaunchRequest(name=name, start=start, force=True, author="anna", **options)
        databases = {"store": up.store, "warehouse": up.store}
        launch_experiment(request, arms, market, today=dt.date.today(), **databases)

    launch("cancelled", LOSS_ARMS, START)
    stop_experiment(up.store, "results", "cancelled", last_day=None, reason="No creative")
    launch(LOSS, LOSS_ARMS, START, channel=CHANNEL)
    launch("blocked", BLOCKED_ARMS, START)
    launch("later", LOSS_ARMS, get_test_date(35))
    for day in range(6):
        exclusion = Exclusion(LOSS_ARMS.control_locations[0], *[get_test_date(day)] * 2)
        amend_experiment(up.store, "results", LOSS, Amendment("Why " * 99, "anna", (exclusion,)))
    later_tasks = tasks.validate, tasks.measure, add_caveats, tasks.publish, tasks.report
    run_tasks(up.store, "readout", AS_OF, tasks.extract, *later_tasks, market=market)
    return market


@pytest.fixture(scope="module")
def page(up, market):
    with up.open_browser(PATH, username="analyst") as page:
        yield page


def open_experiment(up, page, name):
    page.goto(f"{up.url}{PATH}/{name}")
    return page.locator("main > .screen-only")


def count_pdf_pages(page, paper):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format=paper)))


def test_list_is_searchable_and_sortable_and_a_loss_is_not_green(page):
    rows = page.locator("tbody tr:visible")
    expect(rows).to_have_count(4)
    expect(rows.filter(has_text="blocked")).to_contain_text("Withheld")
    expect(rows.filter(has_text="blocked")).not_to_contain_text("%")
    page.get_by_role("button", name="Lift").click()
    expect(rows.first).to_contain_text(CHANNEL)
    expect(rows.first.locator(".badge.bad")).to_have_text("Rise in orders")
    expect(page.locator(".good")).to_have_count(0)
    page.get_by_label("Search experiments").fill("below break-even")
    rows.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(LOSS)


def test_page_has_the_profit_every_location_and_the_history(up, page):
    content = open_experiment(up, page, LOSS)
    expect(content.locator(".verdict.bad h2")).to_contain_text("per €1 spent, below break-even")
    revenue = run_query(
        up.store,
        "select * from geoab.current_experiment_results "
        "where (market, experiment, metric) = ('results', :name, 'revenue')",
        name=LOSS,
    ).iloc[0]
    loss = revenue["incremental_spend"] - 0.25 * revenue["total_incremental"]
    expect(content.locator(".key-figures div").last).to_contain_text(f"−€{loss:,.0f}")
    widths = content.locator(".key-figures div").evaluate_all("d => d.map(x => x.clientWidth)")
    assert (len(widths), max(widths)) == (8, pytest.approx(min(widths), abs=1))

    locations = content.locator(".list", has=page.get_by_label("Search all locations"))
    expect(locations.locator("tbody tr")).to_have_count(len(LOSS_ARMS.locations))
    page.get_by_label("Search all locations").fill(f"<i>{LOSS_ARMS.control_locations[0]}")
    expect(locations.locator("tbody tr:visible")).to_have_count(1)
    titles = content.locator(".history b").all_inner_texts()
    assert titles == ["Revision 1", *(f"Amendment {n}" for n in range(6, 0, -1)), "Launched"]
    expect(content.locator(".history tr").last).to_contain_text("anna")

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.set_viewport_size({"width": 1440, "height": 900})


@pytest.mark.parametrize("name", [LOSS, "blocked", "later", "cancelled"])
def test_every_state_prints_to_one_page_without_clipping(up, page, name):
    open_experiment(up, page, name)
    assert [count_pdf_pages(page, paper) for paper in ("A4", "Letter")] == [1, 1]
    page.set_viewport_size({"width": 688, "height": 900})  # A4 less its margins
    page.emulate_media(media="print")
    try:
        expect(page.locator(".summary .verdict h2")).to_be_visible()
        expect(page.locator("svg:visible")).to_have_count(int(name == LOSS))
        assert page.locator("main").evaluate("main => main.scrollHeight <= main.clientHeight + 1")
        if name == LOSS:
            expect(page.locator(".summary li").last).to_contain_text(re.compile(r"And \d+ more"))
    finally:
        page.emulate_media(media="null")
        page.set_viewport_size({"width": 1440, "height": 900})


def test_experiments_without_a_readout_show_the_cause_and_reject_a_run(up, page):
    analyst = up.create_client("analyst")
    for name, text in {"later": "latest_as_of", "cancelled": "No creative"}.items():
        expect(open_experiment(up, page, name)).to_contain_text(text)
        expect(page.get_by_role("button", name="Read out now")).to_have_count(0)
        assert analyst.post(f"{PATH}/{name}/readout").status_code == 409
    expect(page.get_by_role("link", name="Amend")).to_have_count(0)


def test_rights_are_by_dag_and_rows_by_market(up, market):
    analyst, reader, designer = map(up.create_client, ["analyst", "reader", "designer"])
    html = reader.get(f"{PATH}/blocked").raise_for_status().text
    assert "/downloads" in html
    assert not re.search("/amend|/stop|Read out now", html)
    assert reader.post(f"{PATH}/blocked/readout").status_code == 403
    assert [designer.get(path).status_code for path in (PATH, f"{PATH}/blocked")] == [403, 403]
    assert analyst.get(PATH.replace("results", RESTRICTED_MARKET)).status_code == 403
    other_path = PATH.replace("results", "health")
    assert LOSS not in analyst.get(other_path).raise_for_status().text
    assert analyst.get(f"{other_path}/blocked").status_code == 404
    assert analyst.post(f"{other_path}/blocked/readout").status_code == 404
    cross_site = analyst.post(f"{PATH}/blocked/readout", headers={"Sec-Fetch-Site": "cross-site"})
    assert cross_site.status_code == 403


def test_withheld_verdict_is_resolved_by_its_amendment_and_one_readout(up, page):
    content = open_experiment(up, page, "blocked")
    expect(content.locator(".verdict h2")).to_have_text("The verdict is withheld")
    expect(page.locator(".key-figures")).to_have_count(0)
    expect(page.get_by_text("Cumulative effect")).to_have_count(0)
    link = content.get_by_role("link", name="Exclude these days")
    query = parse_qs(urlsplit(link.get_attribute("href")).query)
    assert query == {"exclude": [f"{STOCK_OUT_ID}:{get_test_date(8)}:{get_test_date(16)}"]}
    link.click()
    page.get_by_label("Reason").fill("Stock-out")
    page.get_by_role("button", name="Review the amendment").click()
    page.get_by_role("button", name="Amend the test").click()
    expect(content).to_contain_text("The experiment was amended after this readout")

    form = {"previous_run": page.locator("[name=previous_run]").input_value()}
    analyst = up.create_client("analyst")
    with up.suspend_tasks(), ThreadPoolExecutor() as pool:
        responses = pool.map(lambda _: analyst.post(f"{PATH}/blocked/readout", data=form), range(2))
        (location,) = {response.headers["Location"] for response in responses}
        page.get_by_role("button", name="Read out now").click()
        page.wait_for_url(up.url + location)
        expect(content.get_by_role("heading", name="Reading out")).to_be_visible()
    expect(content).to_contain_text("The readout has finished")
    expect(content.locator(".verdict h2")).to_contain_text("had no clear effect")
    expect(content.locator(".history tr").nth(1)).to_contain_text("analyst Applies amendment 1")
    runs = [run for run in up.get(DAG_RUNS_PATH)["dag_runs"] if run["run_type"] == "manual"]
    assert [run["conf"] for run in runs] == [{"as_of": str(AS_OF)}]


def test_withdrawal_is_shown(up, page, market):
    withdraw_runs(up.store, "readout", market, str(AS_OF), author="bo", reason="<i>Bad feed")
    content = open_experiment(up, page, "blocked")
    expect(content).to_contain_text("bo withdrew the readout")
    expect(content.locator(".history tr").nth(1)).to_contain_text("<i>Bad feed")
    expect(page.locator(".key-figures")).to_have_count(0)


@pytest.mark.parametrize("state", ["failed", "success"])
def test_stopped_run_is_shown_as_failed(up, page, state):
    """A run that is marked failed also ends in success if the scheduler starts it concurrently."""
    content = open_experiment(up, page, "blocked")
    with up.suspend_tasks():
        page.get_by_role("button", name="Read out now").click()
        page.wait_for_url(re.compile(r"\?run="))
        (run_id,) = parse_qs(urlsplit(page.url).query)["run"]
        up.stop_run(DAG_ID, run_id, state)
    expect(content.get_by_role("alert")).to_contain_text("The latest readout failed")
    expect(content.get_by_role("alert")).to_contain_text("The run was stopped in Airflow.")
    expect(page.get_by_role("button", name="Read out now")).to_be_visible()
    page.goto(f"{up.url}/geoab/")
    card = page.get_by_role("article", name="Experiments of results")
    expect(card).to_contain_text("Last run failed")
    card.get_by_role("link", name="Why the last run failed").click()
    expect(page.locator(".verdict")).to_contain_text("The run failed")


def test_run_that_skips_itself_is_not_shown_as_failed(up):
    body = {"logical_date": None, "drain_dag": True, "conf": {"as_of": str(START)}}
    up.wait_until_paused(DAG_ID)
    run_id = up.api.post(f"/api/v2{DAG_RUNS_PATH}", json=body).json()["dag_run_id"]
    assert up.wait_for_run(DAG_ID, run_id) == "success"
    html = up.api.get(f"{PATH}/blocked", params={"run": run_id}).text
    assert "There was nothing new to read" in html
    assert "No experiment of results began before" in html


def test_readout_past_the_data_offers_the_date_that_works(up, page, market):
    request = LaunchRequest(name="unfinished", start=get_test_date(70), force=True)
    databases = {"store": up.store, "warehouse": up.store}
    launch_experiment(request, BLOCKED_ARMS, market, today=dt.date.today(), **databases)
    response = up.api.post(f"{PATH}/unfinished/readout", data={"as_of": str(get_test_date(95))})
    page.goto(up.url + response.headers["Location"])
    page.get_by_role("button", name=f"Read out as of {format_day(get_test_date(78))}").click()
    expect(page.locator("main")).to_contain_text("The readout has finished")

    # The data of that readout is corrected, and read for an earlier date.
    late_run = run_tasks(up.store, "readout", get_test_date(79), *READOUT_TASKS, market=market)
    execute_sql(
        up.store,
        "update source.daily_orders set orders = orders + 1 "
        f"where market = 'results' and date >= '{get_test_date(70)}'",
    )
    run_tasks(up.store, "readout", get_test_date(78), *READOUT_TASKS, market=market)
    content = open_experiment(up, page, "unfinished")
    expect(content).to_contain_text("has other figures for the same days")
    expect(content.get_by_role("link", name="withdraw the run")).to_have_attribute(
        "href", f"/geoab/reports/{late_run.extraction_id}/withdraw"
    )
    assert up.api.post(f"{PATH}/unfinished/readout", data={"as_of": str(AS_OF)}).status_code == 409
