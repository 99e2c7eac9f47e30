"""Drives the snippet in a Playwright page."""

import json

import pandas as pd

from tests.services import wait_until
from tests.site.support import make_visit, read_visits, record_visits

STORAGE_KEY = "geoab:/sites/fi/"
CORS_HEADERS = {"access-control-allow-origin": "*"}


def open_shop(page, url, **options):
    page.goto(url, **options)
    page.wait_for_function("window.isReady")


def push_command(page, *command):
    page.evaluate("command => geoab.push(command)", list(command))


def start_visit(page, **options):
    page.evaluate("window.visit = null")
    push_command(page, "start", options)
    return page.wait_for_function("window.visit").json_value()


def mock_assign_response(page, body):
    page.route("**/assign", lambda route: route.fulfill(json=body, headers=CORS_HEADERS))


def expect_warning(page, text=""):
    return page.expect_console_message(
        lambda message: message.text.startswith("geoab:") and text in message.text
    )


def assign_values(store, user_id, values):
    """Give `user_id` an active visit whose page is `values`, instead of a random one."""
    visit = make_visit(user_id, pd.Timestamp.now("UTC")) | {"page": json.dumps(values)}
    record_visits(store, [visit])


def read_failed_slots(store):
    """Return the failed slots of the latest visit, or None."""
    failed_slots = read_visits(store)["failed_slots"].iloc[-1]
    return None if pd.isna(failed_slots) else json.loads(failed_slots)


def wait_for_failed_slots(store, expected):
    wait_until(lambda: read_failed_slots(store) == expected)


def wait_for_amount(store, expected):
    wait_until(lambda: read_visits(store)["amount"].iloc[-1] == expected)
