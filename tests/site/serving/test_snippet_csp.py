"""The snippet and the preview in a shop with a strict Content Security Policy."""

import pytest
from fastapi import Response
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from geoab_tasks.site.bandit.layout import SiteLayout, Slot
from geoab_tasks.site.serving.preview import sign_preview
from geoab_tasks.site.storage.secret import read_secret
from tests.site.serving.support import assign_values, wait_for_amount, wait_for_failed_slots

ALLOWED_IMAGE, BLOCKED_IMAGE = "/sites/fi/shop/evening.svg", "/sites/fi/shop/day.svg"
POLICY = (
    "default-src 'none'; script-src {scripts}; connect-src {server}; img-src {image}; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
PAGE = """<!doctype html>
<script nonce="abc" async src="{server}/sites/fi/snippet.js" data-timeout="600000"></script>
<script nonce="abc" src="/shop.js"></script>
<h1>Original</h1><img><ul><li>1</li><li>2</li></ul><p hidden>Offer</p><aside>Banner</aside>
<button data-geoab-convert data-geoab-amount="42.5">Buy</button>
"""
SHOP_SCRIPT = '(window.geoab ??= []).push(["start", {userId: "u"}]);'
RECORD_VIOLATIONS = """
window.violations = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.effectiveDirective));
"""


@pytest.fixture(scope="module")
def slots():
    return [
        Slot(name="headline", kind="text", selector="h1", values=["Hello"]),
        Slot(name="picture", kind="image", selector="img", values=[ALLOWED_IMAGE, BLOCKED_IMAGE]),
        Slot(name="list", kind="order", selector="ul", values=["2, 1"]),
        Slot(name="offer", kind="visibility", selector="p", values=["shown"]),
        Slot(name="banner", kind="visibility", selector="aside", values=["hidden"]),
        Slot(name="absent", kind="text", selector="#absent", values=["x"]),
    ]


@pytest.fixture(scope="module")
def values(slots):
    return {slot.name: slot.values[0] for slot in slots}


@pytest.fixture(scope="module", params=["allowlist", "nonce"])
def shop_url(request, site):
    server = site.server_url
    scripts = {"allowlist": f"'self' {server}", "nonce": "'nonce-abc'"}[request.param]
    policy = POLICY.format(scripts=scripts, server=server, image=site.url + ALLOWED_IMAGE)
    response = HTMLResponse(PAGE.format(server=server), headers={"content-security-policy": policy})
    site.app.add_route(f"/{request.param}", response)
    site.app.add_route("/shop.js", Response(SHOP_SCRIPT, media_type="text/javascript"))
    return f"{site.url}/{request.param}"


def assert_values_are_applied(page):
    expect(page.locator("h1")).to_have_text("Hello")
    expect(page.locator("img")).to_have_attribute("src", ALLOWED_IMAGE)
    page.evaluate("document.images[0].decode()")
    assert page.locator("li").all_inner_texts() == ["2", "1"]
    assert page.is_visible("p")
    assert page.is_hidden("aside")


def test_slots_conversion_and_failure_report_cause_no_violation(page, site, shop_url, values):
    assign_values(site.store, "u", values)
    page.add_init_script(RECORD_VIOLATIONS)
    page.goto(shop_url)
    assert_values_are_applied(page)
    page.click("button")
    wait_for_amount(site.store, 42.5)
    wait_for_failed_slots(site.store, {"absent": "no_element"})
    assert page.evaluate("violations") == []


def test_preview_and_picking_cause_no_violation(page, site, shop_url, slots, values):
    changes = SiteLayout(slots=slots).list_changes(values)
    with site.store.connect() as connection:
        token = sign_preview(read_secret(connection), "fi", changes, editor_origin=site.url)
    page.add_init_script(RECORD_VIOLATIONS)
    page.goto(f"{shop_url}#geoab-preview={token}")
    assert_values_are_applied(page)
    page.evaluate("postMessage({geoab: {picking: 'text'}})")  # A top window is its own parent.
    expect(page.locator("html")).to_have_css("cursor", "crosshair")
    page.hover("h1")
    expect(page.locator("html > div")).to_have_css("position", "fixed")
    assert page.evaluate("violations") == []


@pytest.mark.parametrize("shop_url", ["nonce"], indirect=True)
def test_blocked_image_is_reverted_and_reported(page, site, shop_url):
    assign_values(site.store, "u", {"picture": BLOCKED_IMAGE})
    page.add_init_script(RECORD_VIOLATIONS)
    page.goto(shop_url)
    wait_for_failed_slots(site.store, {"picture": "image_not_loaded"})
    assert page.get_attribute("img", "src") is None
    assert page.evaluate("violations") == ["img-src"]
