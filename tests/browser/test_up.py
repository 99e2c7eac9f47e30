"""The real scheduler and UI, as `geoab up` starts them."""

import contextlib
import datetime as dt
import re
from urllib.parse import quote
from zoneinfo import ZoneInfo

import psutil
import pytest
from pandas.testing import assert_frame_equal
from playwright.sync_api import expect

from tests.browser.support import SCHEDULED_DATE, WAREHOUSE_PASSWORD
from tests.services import wait_until
from tests.support import run_query


def list_runs(up, market):
    return up.get(f"/dags/geoab_geo_{market}/dagRuns", order_by="id")["dag_runs"]


def trigger_run(up, market, **run):
    body = {"logical_date": None, "drain_dag": True} | run
    response = up.api.post(f"/api/v2/dags/geoab_geo_{market}/dagRuns", json=body)
    return response.raise_for_status().json()


def get_task_instances(up, run):
    path = f"/dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'])}/taskInstances"
    return {task["task_id"]: task for task in up.get(path)["task_instances"]}


def read_task_log(up, run, task):
    logs = up.geoab.home / ".geoab" / "airflow" / "logs" / f"dag_id={run['dag_id']}"
    paths = logs.glob(f"run_id={run['dag_run_id']}/task_id={task}/**/*.log")
    return "".join(path.read_text() for path in paths)


def read_assignments(up, market):
    sql = "select * from geoab.geo_assignments where market = :market and as_of = :day"
    rows = run_query(up.store, f"{sql} order by location_id", market=market, day=SCHEDULED_DATE)
    assert len(rows) == 12
    return rows.drop(columns="market")


def read_as_of(up, run):
    sql = "select as_of from geoab.extractions where airflow_run_id = :run"
    return run_query(up.store, sql, run=run["dag_run_id"])["as_of"].item().date()


@pytest.fixture(scope="module")
def backfill_run(up):
    (run,) = list_runs(up, "backfilled")
    assert up.wait_for_run(run["dag_id"], run["dag_run_id"]) == "success"
    return run


@pytest.fixture(scope="module")
def failed_run(up):
    """A manual run without a logical date, on stale data."""
    run = trigger_run(up, "stale")
    assert up.wait_for_run(run["dag_id"], run["dag_run_id"]) == "failed"
    return run


def test_services_listen_on_loopback_only(up):
    processes = psutil.Process(up.process.pid).children(recursive=True)
    connections = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            connections += process.net_connections()
    assert {connection.laddr.ip for connection in connections if connection.status == "LISTEN"} == {
        "127.0.0.1"
    }


def test_second_geoab_up_is_rejected(up):
    assert "already" in up.geoab("up", fails=True)


def test_invalid_data_fails_without_retry_and_is_reported_in_log_tab_and_notifier(up, failed_run):
    validate = get_task_instances(up, failed_run)["validate"]
    assert (validate["state"], validate["try_number"]) == ("failed", 1)
    wait_until(lambda: "failed validation" in read_task_log(up, failed_run, "validate"))
    report_tab = up.api.get(f"/geoab/dags/geoab_geo_stale/runs/{quote(failed_run['dag_run_id'])}")
    assert "The data failed validation" in report_tab.text
    notification_path = up.geoab.home / "notified.txt"
    wait_until(
        lambda: (
            notification_path.exists()
            and "stale validate: The data failed" in notification_path.read_text()
        )
    )


def test_run_without_logical_date_uses_market_date(up, failed_run):
    run_after = dt.datetime.fromisoformat(failed_run["run_after"])
    assert failed_run["logical_date"] is None
    assert read_as_of(up, failed_run) == run_after.astimezone(ZoneInfo("America/New_York")).date()


def test_logical_date_option_is_in_market_timezone(up, failed_run):
    up.geoab("airflow", "dags", "trigger", "geoab_geo_stale", "--logical-date", SCHEDULED_DATE)
    run = list_runs(up, "stale")[-1]
    up.wait_for_run(run["dag_id"], run["dag_run_id"])  # A later test reads the market's status.
    assert get_task_instances(up, run)["extract"]["state"] == "success"
    assert read_as_of(up, run) == SCHEDULED_DATE


def test_connection_error_is_retried_and_passwords_are_not_logged(up):
    run = trigger_run(up, "offline")
    wait_until(lambda: get_task_instances(up, run)["extract"]["state"] == "up_for_retry")
    wait_until(lambda: "OperationalError" in read_task_log(up, run, "extract"))
    logs = "".join(log.read_text() for log in (up.geoab.home / ".geoab").glob("**/*.log"))
    assert "OperationalError" in logs
    assert WAREHOUSE_PASSWORD not in logs
    assert up.password not in logs


def test_backfilled_scheduled_and_manual_runs_publish_the_same_rows(up, backfill_run):
    dag = "/api/v2/dags/geoab_geo_scheduled"
    up.api.patch(dag, json={"is_paused": False}).raise_for_status()
    (scheduled_run,) = wait_until(lambda: list_runs(up, "scheduled"))
    assert up.wait_for_run(scheduled_run["dag_id"], scheduled_run["dag_run_id"]) == "success"
    assert_frame_equal(read_assignments(up, "scheduled"), read_assignments(up, "backfilled"))

    assert "Report:" in up.geoab("run", "geo", "--market", "scheduled", "--as-of", SCHEDULED_DATE)
    manual_run = list_runs(up, "scheduled")[-1]
    assert_frame_equal(read_assignments(up, "scheduled"), read_assignments(up, "backfilled"))
    assert {task["try_number"] for task in get_task_instances(up, manual_run).values()} == {1}
    assert read_as_of(up, manual_run) == SCHEDULED_DATE  # also asserts a single extraction


def test_backfill_keeps_dag_paused_and_dates_asset_events(up, backfill_run):
    up.wait_until_paused("geoab_geo_backfilled")
    assert [run["run_type"] for run in list_runs(up, "backfilled")] == ["backfill"]
    events = up.get("/assets/events", source_run_id=backfill_run["dag_run_id"])["asset_events"]
    extras = {event["name"]: event["extra"] for event in events}
    assert extras["geoab/backfilled/geo_splits"] == {
        "market": "backfilled",
        "as_of": str(SCHEDULED_DATE),
    }


def test_task_links_to_report(up, backfill_run):
    path = f"/dags/geoab_geo_backfilled/dagRuns/{quote(backfill_run['dag_run_id'])}"
    link = up.get(f"{path}/taskInstances/publish/links")["extra_links"]["Report"]
    assert "Market <b>backfilled</b>" in up.api.get(link).text


def test_pages_require_login_and_dag_permission(up, backfill_run, failed_run):
    report = run_query(up.store, "select extraction_id from geoab.runs where market = 'backfilled'")
    protected_paths = [
        f"/geoab/reports/{report.squeeze()}",
        f"/geoab/dags/geoab_geo_backfilled/runs/{quote(backfill_run['dag_run_id'])}",
    ]
    guest = up.create_client("guest")
    for path in protected_paths:
        statuses = [client.get(path).status_code for client in (up.anonymous, guest, up.api)]
        assert statuses == [401, 403, 200]
    assert up.anonymous.get("/geoab/").status_code == 401
    assert up.anonymous.get("/geoab/openapi.json").status_code == 404
    assert re.findall(r'<section id="([^"]+)"', guest.get("/geoab/").text) == ["stale", "shop"]


@pytest.mark.usefixtures("browser_available")
def test_user_logs_in_triggers_run_and_opens_report_tab(up, backfill_run, failed_run):
    up.wait_until_paused("geoab_geo_backfilled")
    with up.open_browser("/geoab/") as page:
        expect(page.locator("#backfilled")).to_contain_text("Published")
        expect(page.locator("#stale")).to_contain_text("failed validation")
        expect(page.locator("[id='invalid name']")).to_contain_text("markets.invalid name.name")

        page.locator("#backfilled").get_by_role("link", name="DAG").click()
        page.get_by_test_id("trigger-dag-button").click()
        page.get_by_test_id("paused-dag-options").get_by_text("Drain", exact=True).click()
        page.get_by_test_id("trigger-dag-submit").click()
        page.wait_for_url("**/runs/manual__*")
        page.get_by_role("link", name="Report", exact=True).click()
        report = page.frame_locator("iframe[title=Report]")
        expect(report.locator("header")).to_contain_text("Market backfilled")
        expect(report.locator("svg").first).to_be_visible()
