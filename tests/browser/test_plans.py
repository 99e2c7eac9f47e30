"""Plans, what-if runs, designs and their comparison, in Chromium against `geoab up`."""

import datetime as dt
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.support import RESTRICTED_MARKET, insert_market_data
from tests.support import execute_sql, run_query

MARKET_PATH = "/geoab/markets/plans"
FORM_PATH = f"{MARKET_PATH}/plans/new"
GEO_DAG, PLAN_DAG = "geoab_geo_plans", "geoab_plan_plans"
MARKUP_NAME = "<b>Åby</b> & co"
START = dt.date.today() + dt.timedelta(days=7)


@pytest.fixture(scope="module")
def page(up, browser_available):
    insert_market_data(up.store, "plans", dt.date.today())
    execute_sql(
        up.store,
        f"update source.locations set name = '{MARKUP_NAME}' "
        "where market = 'plans' and location_id = 'p0004'",
    )
    with up.open_browser(FORM_PATH) as page:
        yield page


@pytest.fixture(scope="module")
def plan_path(up, page):
    """The page of a plan that was made before any geo run, with its locations set by keyboard."""
    page.goto(up.url + FORM_PATH)
    page.get_by_label("Start").fill(START.isoformat())
    page.get_by_label("Durations in days").fill("14, 21")
    page.get_by_label("Shares in percent").fill("20% 35")
    page.get_by_label("Effect to detect").select_option(label="Only a rise")
    page.get_by_role("searchbox").fill("aby")
    page.get_by_label(f"Role of {MARKUP_NAME}").press("t")
    page.get_by_role("searchbox").fill("p0007")
    page.get_by_label("Role of p0007").press("e")
    with up.suspend_tasks():
        page.get_by_role("button", name="Plan with these locations").press("Enter")
        expect(page.get_by_role("table", name="Tasks")).to_contain_text("Search and backtest")
    expect(page.locator(".scenarios tbody tr")).to_have_count(4)
    return page.url.removeprefix(up.url)


@pytest.fixture(scope="module")
def geo_runs(up, page, plan_path):
    """The ids of two runs from Airflow's trigger form: unchanged, and with a duration."""
    run_ids = []
    with up.suspend_tasks():  # so that the DAG is still draining when the second form opens
        for duration in None, "35":
            page.goto(f"{up.url}/dags/{GEO_DAG}")
            page.get_by_test_id("trigger-dag-button").click()
            if duration:
                page.locator("[name=element_duration_days]").fill(duration)
            else:
                page.get_by_test_id("paused-dag-options").get_by_text("Drain", exact=True).click()
            page.get_by_test_id("trigger-dag-submit").click()
            page.wait_for_url("**/runs/manual__*")
            run_ids.append(list_runs(up, GEO_DAG)[-1]["dag_run_id"])
        page.goto("about:blank")  # Airflow's page polls, which slows the runs.
    assert [up.wait_for_run(GEO_DAG, run_id) for run_id in run_ids] == ["success"] * 2
    return run_ids


def list_runs(up, dag_id):
    return up.get(f"/dags/{dag_id}/dagRuns", order_by="id")["dag_runs"]


def trigger_run(up, dag_id, **body):
    response = up.api.post(f"/api/v2/dags/{dag_id}/dagRuns", json={"logical_date": None} | body)
    return response.raise_for_status().json()["dag_run_id"]


def test_plan_ends_in_scenarios_that_link_to_their_design(up, page, plan_path):
    page.goto(up.url + plan_path)
    expect(page.locator(".request")).to_contain_text("20%, 35%")
    launch_link = page.get_by_role("link", name="Launch row 1")
    design_id = page.locator("a.id").first.inner_text()
    expected_link = f"{MARKET_PATH}/designs/{design_id}/launch?start={START}"
    expect(launch_link).to_have_attribute("href", expected_link)

    page.locator("a.id").first.click()
    rows = page.locator("#locations tbody tr")
    expect(rows).to_have_count(12)
    expect(rows.filter(has_text=MARKUP_NAME)).to_contain_text("Test")
    expect(rows.filter(has_text="p0007")).to_contain_text("excluded on request")
    expect(page.locator(".map svg")).to_be_visible()
    expect(page.locator(".key-figures")).to_contain_text("one-sided")
    page.wait_for_load_state()  # of the search's script
    page.get_by_role("searchbox").fill("p0007")
    expect(rows.filter(visible=True)).to_have_count(1)
    page.emulate_media(media="print")
    expect(rows.filter(visible=True)).to_have_count(12)
    page.emulate_media(media="screen")

    page.get_by_role("link", name="Plan by admin").click()
    page.get_by_role("link", name="Full report").click()
    expect(page.locator("h1")).to_have_text("Geo test plan")
    report_tab = f"/geoab/dags/{PLAN_DAG}/runs/{plan_path.rpartition('/')[2]}"
    assert up.api.get(report_tab).headers["location"] == plan_path


def test_invalid_form_keeps_its_values_and_starts_no_run(up, page, plan_path):
    run_count = len(list_runs(up, PLAN_DAG))
    page.goto(up.url + plan_path)
    page.get_by_role("link", name="Change and plan again").click()
    expect(page.get_by_label("Shares in percent")).to_have_value("20, 35")
    for label, text, message in [
        ("Budgets", "20,000", "Give “Assumed return”"),
        ("Durations in days", "14, 9999", "9999 should be less than or equal to 730"),
        ("Shares in percent", "0.2", "write 20 for 20%"),
        ("Shares in percent", "22,5", "“22,5” is ambiguous"),
        ("Shares in percent", "<i>", "“<i>” is not a number"),
    ]:
        page.get_by_label(label).fill(text)
        page.get_by_role("button", name="Plan", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(page.get_by_label(label)).to_have_value(text)
    expect(page.get_by_label(f"Role of {MARKUP_NAME}")).to_have_value("force_test:p0004")
    assert len(list_runs(up, PLAN_DAG)) == run_count


def test_plan_opens_its_data_docs(up, page, plan_path):
    page.goto(up.url + plan_path)
    page.get_by_role("link", name="Data Docs").click()
    expect(page.locator(".verdict")).to_contain_text("The plan run checked its inputs")
    page.get_by_role("link", name="Back to the run").click()
    page.wait_for_url(up.url + plan_path)


def test_double_submit_makes_one_run_whose_failure_offers_the_form(up, page):
    run_count, designer = len(list_runs(up, PLAN_DAG)), up.create_client("designer")
    fields = {"token": "a", "durations_days": "35", "locations": ["exclude:nowhere"]}
    with ThreadPoolExecutor() as executor:
        responses = list(executor.map(lambda _: designer.post(FORM_PATH, data=fields), range(3)))
    [path] = {response.headers["location"] for response in responses}
    assert len(list_runs(up, PLAN_DAG)) == run_count + 1

    page.goto(up.url + path)
    expect(page.locator(".verdict")).to_contain_text("“Exclude”: no location has the id 'nowhere'")
    expect(page.locator("header")).to_contain_text("designer")
    expect(page.get_by_label("Durations in days")).to_have_value("35")
    expect(page.get_by_label("Role of nowhere")).to_have_value("exclude:nowhere")
    page.goto(f"{up.url}{MARKET_PATH}/plans")
    expect(page.locator("#plans tbody tr").first).to_contain_text("Failed")


def test_plan_that_is_marked_successful_before_it_runs_is_listed_as_failed(up, page):
    with up.suspend_tasks():
        run_id = trigger_run(up, PLAN_DAG, dag_run_id="stopped")
        up.stop_run(PLAN_DAG, run_id, "success")
    page.goto(f"{up.url}{MARKET_PATH}/plans")
    row = page.locator("#plans tbody tr", has=page.locator(f"a[href$='/{run_id}']"))
    expect(row).to_contain_text("Failed")
    row.get_by_role("link").first.click()
    expect(page.locator(".verdict")).to_contain_text("The run was stopped in Airflow.")


def test_queued_plans_are_limited(up, page):
    tomorrow = (dt.datetime.now(dt.UTC) + dt.timedelta(days=1)).isoformat()
    for index in range(5):
        trigger_run(up, PLAN_DAG, dag_run_id=f"queued{index}", run_after=tomorrow)
    response = up.api.post(FORM_PATH, data={"token": "b", "durations_days": "49"})
    for index in range(5):
        up.api.delete(f"/api/v2/dags/{PLAN_DAG}/dagRuns/queued{index}").raise_for_status()
    assert response.status_code == 409
    assert "5 plans queued or running" in response.text
    assert 'value="49"' in response.text


def test_trigger_form_gives_an_ordinary_run_or_a_what_if(up, page, geo_runs):
    ordinary_id, what_if_id = geo_runs
    what_if_path = f"/api/v2/dags/{GEO_DAG}/dagRuns/{quote(what_if_id)}"
    tasks = {"dry_run": False, "only_failed": False, "task_ids": ["publish"]}
    clear_path = f"/api/v2/dags/{GEO_DAG}/clearTaskInstances"
    up.wait_until_paused(GEO_DAG)
    up.api.post(clear_path, json=tasks | {"dag_run_id": what_if_id}).raise_for_status()
    drain = {"scheduling_state": "draining"}
    up.api.patch(f"/api/v2/dags/{GEO_DAG}", json=drain).raise_for_status()
    assert up.wait_for_run(GEO_DAG, what_if_id) == "success"
    assert up.api.get(f"{what_if_path}/taskInstances/publish").json()["try_number"] == 2

    ledger = run_query(
        up.store,
        "select airflow_run_id from geoab.runs "
        "join geoab.extractions using (extraction_id, market) where market = 'plans'",
    )
    assert list(ledger["airflow_run_id"]) == [ordinary_id]
    splits = run_query(up.store, "select * from geoab.current_geo_splits where market = 'plans'")
    assert set(splits["duration_days"]) == {28}
    events = up.get("/assets/events", source_dag_id=GEO_DAG)["asset_events"]
    assert {event["source_run_id"] for event in events} == {ordinary_id}

    page.goto(f"{up.url}/dags/{GEO_DAG}/runs/{quote(what_if_id)}")
    page.get_by_role("link", name="Report", exact=True).click()
    frame = page.frame_locator("iframe[title=Report]")
    expect(frame.locator("h1")).to_have_text("What-if")
    expect(frame.locator(".scenarios tbody tr").first).to_contain_text("35")
    frame.get_by_role("link", name="Full report").click()
    expect(frame.locator("main")).to_contain_text("This is a what-if run")


@pytest.mark.parametrize(
    ("dag_id", "key", "message"),
    [
        (GEO_DAG, "duration", "unknown key 'duration'. Did you mean 'duration_days'?"),
        ("geoab_readout_plans", "asof", "unknown key 'asof'. Did you mean 'as_of'?"),
    ],
)
def test_unknown_conf_key_fails_before_anything_is_staged(up, page, dag_id, key, message):
    up.wait_until_paused(dag_id)
    run_id = trigger_run(up, dag_id, conf={key: 42}, drain_dag=True)
    page.goto(f"{up.url}/geoab/dags/{dag_id}/runs/{quote(run_id)}")
    expect(page.locator("main")).to_contain_text(message)
    query = "select * from geoab.extractions where airflow_run_id = :run_id"
    assert run_query(up.store, query, run_id=run_id).empty


def test_scenarios_are_compared_with_a_design_of_the_current_run(up, page, plan_path, geo_runs):
    page.goto(up.url + plan_path)
    for row_number in 1, 3:
        page.get_by_label(f"Compare row {row_number},").check()
    page.get_by_role("button", name="Compare ticked rows").click()
    page.get_by_label("Design to add").select_option(index=1)
    page.get_by_role("button", name="Add").click()
    expect(page.locator("#figures")).to_contain_text("Current geo run")
    page.wait_for_load_state()

    design_ids = page.locator("#figures a.id").all_inner_texts()
    rows = run_query(up.store, "select * from geoab.geo_design_locations where market = 'plans'")
    arms = rows.pivot(index="location_id", columns="design_id", values="arm")[design_ids]
    listed_ids = page.locator("#differences tbody td:nth-child(2)").all_inner_texts()
    assert sorted(listed_ids) == list(arms.index[arms.nunique(axis=1) > 1]) != []
    is_test = (arms == "test").to_numpy()
    overlap = (is_test[:, 0] & is_test[:, 2]).sum() / is_test[:, 0].sum()
    expect(page.locator("#overlap-test tbody tr").first.locator("td").last).to_have_text(
        f"{overlap:.0%}"
    )
    page.get_by_role("link", name="Remove B").click()
    expect(page.locator("#figures a.id")).to_have_text([design_ids[0], design_ids[2]])


def test_pages_need_the_geo_dag_and_reach_only_their_market(up, plan_path):
    html = up.api.get(plan_path).text
    design_id = re.search(r"/designs/(\w+)\?", html)[1]
    run_id = plan_path.rpartition("/")[2]
    paths = [
        f"/plans/{run_id}",
        f"/plans/{run_id}/report",
        f"/designs/{design_id}",
        f"/designs?design={design_id}",
        f"/designs?scenario={run_id}:1",
    ]
    reader, designer, guest = map(up.create_client, ("reader", "designer", "guest"))
    for path in paths:
        response = reader.get(MARKET_PATH + path)
        assert response.status_code == 200
        assert not re.search('/launch[?"]|/plans/new', response.text)
        assert guest.get(MARKET_PATH + path).status_code == 403
        assert reader.get(f"/geoab/markets/{RESTRICTED_MARKET}{path}").status_code == 403
        assert reader.get(f"/geoab/markets/health{path}").status_code == 404
    assert designer.get(f"/geoab/markets/health/plans/new?source={run_id}").status_code == 404
    assert "/launch?" not in designer.get(plan_path).text
    assert reader.get(FORM_PATH).status_code == reader.post(FORM_PATH).status_code == 403
    cross_site = {"Sec-Fetch-Site": "cross-site"}
    assert designer.post(FORM_PATH, headers=cross_site).status_code == 403
