"""The snippet's stored state: amounts, "stop" in several tabs, and unusable storage."""

import json

import pytest
from playwright.sync_api import expect

from tests.services import wait_until
from tests.site.serving.support import (
    CORS_HEADERS,
    STORAGE_KEY,
    assign_values,
    expect_warning,
    open_shop,
    push_command,
    start_visit,
    wait_for_amount,
)
from tests.site.support import read_visits

BLOCK_STORAGE = """
Object.defineProperty(window, "localStorage", {get() { throw new Error("Storage is blocked"); }});
"""


def write_state(page, text):
    page.evaluate("([key, text]) => localStorage.setItem(key, text)", [STORAGE_KEY, text])


def send_conversion(page, script):
    """Evaluate `script`, and return the body of the conversion that it causes."""
    with page.expect_response("**/convert") as response_info:
        page.evaluate(script)
    page.wait_for_function("key => !JSON.parse(localStorage[key]).unsent", arg=STORAGE_KEY)
    return response_info.value.request.post_data_json


def test_first_amount_survives_the_retry(page, site):
    open_shop(page, site.url)
    start_visit(page)
    page.route("**/convert", lambda route: route.abort())
    for options in ({}, {"amount": 42.5}, {"amount": 7}, None):
        with expect_warning(page):
            push_command(page, "convert", options)
    page.unroute("**/convert")
    open_shop(page, site.url)
    wait_for_amount(site.store, 42.5)


def test_unsent_conversion_of_the_previous_release_is_retried(page, site):
    open_shop(page, site.url)
    token = start_visit(page, userId="u")["token"]
    write_state(page, json.dumps({"userId": "u", "token": token, "unsent": token}))
    open_shop(page, site.url)
    wait_until(lambda: read_visits(site.store)["converted_at"].notna().all())


def test_unusable_amount_warns_and_still_converts(page, site):
    open_shop(page, site.url)
    token = start_visit(page)["token"]
    for amount in ("'12,50 €'", "NaN", "-1", "Infinity", "1e13", "''", "true", "'0x10'", "[5]"):
        with expect_warning(page, "amount must be"):
            body = send_conversion(page, f"geoab.push(['convert', {{amount: {amount}}}])")
        assert body == {"token": token}, amount
    assert read_visits(site.store)["converted_at"].notna().all()
    form = "<form data-geoab-convert data-geoab-amount='12.50' onsubmit='return false'></form>"
    page.evaluate("form => (banner.innerHTML = form)", form)
    page.evaluate("document.forms[0].requestSubmit()")
    wait_for_amount(site.store, 12.5)


def test_stop_restores_other_tabs_and_their_responses_store_nothing(page, site):
    assign_values(site.store, "u", {"headline": "Hello"})
    other_tab = page.context.new_page()
    for tab in (page, other_tab):
        open_shop(tab, site.url)
        start_visit(tab, userId="u")
    assert other_tab.inner_text("h1") == "Hello"
    routes = []
    other_tab.route("**/convert", lambda route: routes.append(route))
    other_tab.click("button")
    wait_until(lambda: other_tab.evaluate("true") and routes)  # `evaluate` runs route handlers.
    push_command(page, "stop")
    expect(other_tab.locator("h1")).to_have_text("Original words")
    with other_tab.expect_request_finished():
        routes[0].fulfill(json={"is_new": True}, headers=CORS_HEADERS)
    other_tab.click("button")
    assert (other_tab.evaluate("localStorage.length"), len(routes)) == (0, 1)


def test_assignment_that_precedes_the_storage_event_of_stop_is_discarded(page, site):
    open_shop(page, site.url)
    stored_count = page.evaluate(
        """async () => {
            const visit = {token: "t", changes: [{kind: "text", selector: "h1", value: "New"}]};
            window.fetch = async () => ({ok: true, json: async () => visit});
            geoab.push(["start"]);
            localStorage.clear(); // As "stop" in another tab, but with no storage event.
            await new Promise((resolve) => setTimeout(resolve));
            return localStorage.length;
        }"""
    )
    assert (stored_count, page.inner_text("h1")) == (0, "Original words")


def test_queued_stop_cancels_the_retry_of_a_conversion(page, site):
    open_shop(page, site.url)
    write_state(page, json.dumps({"userId": "u", "token": "t", "unsent": "t"}))
    page.add_init_script("window.geoab = [['stop']]; window.fetch = () => (window.isSent = true)")
    open_shop(page, site.url)
    assert not page.evaluate("window.isSent || localStorage.length")


def test_corrupt_state_is_replaced(page, site):
    open_shop(page, site.url)
    wrong_types = {"userId": 5, "token": {}, "outcomes": [1], "unsent": [], "amounts": 3}
    texts = ["{", '"text"', "[]", json.dumps(wrong_types), json.dumps({"userId": "\0"})]
    for text in texts:
        write_state(page, text)
        token = start_visit(page)["token"]
        assert send_conversion(page, "geoab.push(['convert'])") == {"token": token}
    assert read_visits(site.store)["converted_at"].notna().sum() == len(texts)


def test_conversion_is_sent_when_storage_is_full(page, site):
    open_shop(page, site.url)
    start_visit(page)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('Full'); }; }")
    push_command(page, "convert", {"amount": 5})
    wait_for_amount(site.store, 5)


@pytest.mark.parametrize("path", ["/", "/sites/fi/shop/"])
def test_blocked_storage_keeps_the_original_page_and_records_nothing(page, site, path):
    errors = []
    page.on("pageerror", errors.append)
    page.add_init_script(BLOCK_STORAGE)
    page.goto(site.url + path)
    if path == "/":
        with expect_warning(page, "Storage is blocked"):
            push_command(page, "start")
    else:
        page.click("#allow")
        expect(page.locator("#status")).to_contain_text("blocks storage")
    page.click("[data-geoab-convert]")
    assert errors == []
    assert read_visits(site.store).empty


def test_demo_shop_shares_consent_between_tabs_and_visits(page, site):
    shop_url = f"{site.url}/sites/fi/shop/"
    page.goto(shop_url)
    page.click("#allow")
    expect(page.locator("#status")).to_contain_text("You see the variant")
    other_tab = page.context.new_page()
    other_tab.goto(shop_url)
    expect(other_tab.locator("#status")).to_contain_text("You see the variant")
    other_tab.click("#buy")
    wait_for_amount(site.store, 24)

    page.click("#forget")
    expect(other_tab.locator("#allow")).to_be_visible()
    other_tab.reload()
    expect(other_tab.locator("#allow")).to_be_visible()
    assert other_tab.evaluate("localStorage.length") == 0
    assert len(read_visits(site.store)) == 1

    write_state(page, json.dumps({"userId": "u", "token": "t"}))  # a visit without consent
    page.reload()
    assert page.evaluate("localStorage.length") == 0
