"""Values and helpers that the tests of actions share."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from geoab_tasks.experiments import registry
from geoab_tasks.geo.pipeline.launched import read_experiments
from tests.support import execute_sql, run_query

MARKET = "launches"
PREFIX = f"/geoab/markets/{MARKET}"
TODAY = dt.datetime.now(dt.UTC).date()


def get_date(offset):
    return TODAY + dt.timedelta(days=offset)


def mark_valid(run):
    validation = "update geoab.extractions set is_valid = true where extraction_id = {}"
    execute_sql(run.store, validation.format(run.extraction_id))


def cancel_experiments(up):
    with up.store.connect() as connection:
        experiments = read_experiments(connection, MARKET)
    for experiment in experiments:
        if not experiment.is_cancelled:
            registry.stop_experiment(up.store, MARKET, experiment.name, last_day=None)


def read_rows(up, table, name=None):
    rows = run_query(up.store, f"select * from geoab.{table} where market = :m", m=MARKET)
    return rows[rows["experiment"] == name].reset_index(drop=True) if name else rows


def press_button(page, name):
    """Return the status code of the page that the button leads to."""
    with page.expect_navigation() as navigation:
        page.get_by_role("button", name=name).click()
    return navigation.value.status


def submit_concurrently(up, page):
    """Send the page's form three times at once, as a repeated click can. Return the redirects."""
    form = page.locator("main form")
    body = form.evaluate("form => new URLSearchParams(new FormData(form)).toString()")
    url, client = form.evaluate("form => form.action"), up.create_client("analyst")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    with ThreadPoolExecutor(3) as pool:
        responses = pool.map(lambda _: client.post(url, content=body, headers=headers), range(3))
        return {(response.status_code, response.headers.get("location")) for response in responses}


def open_summary(up, page, design_id, name, start_offset=7):
    query = urlencode({"name": name, "start": get_date(start_offset)})
    page.goto(f"{up.url}{PREFIX}/designs/{design_id}/launch/summary?{query}")
