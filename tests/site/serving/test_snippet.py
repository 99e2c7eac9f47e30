"""The snippet in Chromium, on a page that is cross-origin to the server."""

import json

import pytest
from playwright.sync_api import expect

from geoab_tasks.demo.shop import PAGES_DIRECTORY
from geoab_tasks.site.bandit.layout import ElementChange
from geoab_tasks.site.serving.preview import sign_preview
from geoab_tasks.site.storage.secret import read_secret
from tests.services import wait_until
from tests.site.serving.support import (
    expect_warning,
    mock_assign_response,
    open_shop,
    push_command,
    start_visit,
)
from tests.site.support import read_visits

MARKUP = "<img src=x onerror='window.ran = true'>"
NEW_HEADLINE = {"token": "t", "changes": [{"kind": "text", "selector": "h1", "value": "New"}]}


def test_nothing_is_sent_or_stored_before_start(page, site):
    request_methods = []
    page.on("request", lambda request: request_methods.append(request.method))
    open_shop(page, site.url)
    page.click("button")
    assert page.evaluate("localStorage.length + document.cookie.length") == 0
    assert "POST" not in request_methods


def test_collects_features_and_recognizes_a_returning_visitor(page, site):
    open_shop(page, f"{site.url}/?utm_campaign=spring%00", referer="http://news.example/private")
    first = start_visit(page, features={"segment": "3"})
    features = json.loads(read_visits(site.store)["features"][0])
    assert 0 <= features.pop("hour") <= 23
    assert features == {
        "device": "desktop",
        "language": "fi",
        "referrer": "news.example",
        "campaign": "spring",
        "visitor": "new",
        "segment": "3",
    }
    open_shop(page, site.url)
    assert start_visit(page) == first
    open_shop(page, site.url)
    start_visit(page, userId="u7")
    assert read_visits(site.store)["user_id"][1] == "u7"
    assert json.loads(read_visits(site.store)["features"][1])["visitor"] == "returning"


def test_changes_are_applied_without_executing_markup_and_undone_by_stop(page, site):
    changes = [
        ("order", "#list", "3, 1, 2"),
        ("text", "#list li:nth-child(1)", "one"),
        ("text", "#headline", MARKUP),
        ("text", "#empty", "window.ran = true"),
        ("text", "not a selector!", "x"),
        ("image", "#picture", "/b.png"),
        ("image", "#frame, #empty", "/b.js"),
        ("visibility", "#promotion", "shown"),
        ("visibility", "#banner", "hidden"),
    ]
    mock_assign_response(
        page, {"token": "t", "changes": [vars(ElementChange(*change)) for change in changes]}
    )
    page.route("**/b.png", lambda route: route.fulfill(path=PAGES_DIRECTORY / "day.svg"))
    open_shop(page, site.url)
    original = page.inner_text("body")
    start_visit(page)
    assert page.inner_text("#headline") == MARKUP
    assert page.locator("li").all_inner_texts() == ["3", "one", "2"]
    assert page.evaluate("picture.getAttribute('src') + picture.srcset") == "/b.png"
    assert page.is_visible("#promotion")
    assert page.is_hidden("#banner")
    assert not page.evaluate("window.ran || frame.src || empty.src || empty.text")
    push_command(page, "stop")
    assert page.inner_text("body") == original
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.parametrize("failure_mode", ["down", "failing", "slow"])
def test_original_page_is_kept_when_the_server_fails(page, site, failure_mode):
    errors = []
    page.on("pageerror", errors.append)
    route_handlers = {
        "down": lambda route: route.abort(),
        "failing": lambda route: route.fulfill(status=503, json=NEW_HEADLINE),
        "slow": lambda route: None,
    }
    page.route("**/assign", route_handlers[failure_mode])
    open_shop(page, f"{site.url}/?timeout=50" if failure_mode == "slow" else site.url)
    with expect_warning(page):
        push_command(page, "start")
    assert (page.inner_text("h1"), errors) == ("Original words", [])


def test_failed_conversion_is_retried_on_the_next_page_load(page, site):
    open_shop(page, site.url)
    start_visit(page)
    page.route("**/convert", lambda route: route.abort())
    with expect_warning(page):
        page.click("button")
    assert read_visits(site.store)["converted_at"].isna().all()
    page.unroute("**/convert")
    open_shop(page, site.url)
    wait_until(lambda: read_visits(site.store)["converted_at"].notna().all())


def test_only_a_signed_preview_is_applied_and_no_visit_is_recorded(page, site):
    def build_link(secret):
        token = sign_preview(
            secret, "fi", [ElementChange("text", "h1", "Draft")], editor_origin=site.url
        )
        return f"{site.url}/#geoab-preview={token}"

    with page.expect_console_message(lambda message: "signature" in message.text):
        page.goto(build_link("wrong secret"))
    assert page.inner_text("h1") == "Original words"
    with site.store.connect() as connection:
        page.goto(build_link(read_secret(connection)))
    expect(page.locator("h1")).to_have_text("Draft")
    push_command(page, "start")
    assert page.evaluate("localStorage.length") == 0
