"""End-to-end tests of the site editor, the shop and the report, and of editor permissions."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.services import wait_until
from tests.site.support import run_geoab_serve
from tests.support import run_query

EDITOR_PATH = "/geoab/sites/shop"
HEADLINE = "Socks <img src=x onerror=alert(1)> & more"


def add_headline_slot(editor, shop_url):
    editor.get_by_label("Address of the page").fill(shop_url)
    editor.get_by_role("button", name="Text").click()
    editor.get_by_label("Name").fill("Headline")
    preview = editor.frame_locator("iframe")
    expect(preview.locator("h1")).to_have_text("Warm feet, all winter")
    editor.get_by_role("button", name="Pick").click()
    expect(preview.locator("html")).to_have_css("cursor", "crosshair")
    preview.locator("h1").click()
    expect(editor.get_by_label("Element")).to_have_value("#headline")
    editor.get_by_role("textbox", name="Value").fill(HEADLINE)
    expect(preview.locator("h1")).to_have_text(HEADLINE)
    editor.get_by_role("button", name="Save").click()
    expect(editor.get_by_role("status")).to_contain_text("Saved")
    editor.reload()
    expect(editor.get_by_role("textbox", name="Value")).to_have_value(HEADLINE)


def try_visit_with_headline(shop, shop_url):
    """Visit the shop as a new visitor. Return whether the assigned page has the new headline."""
    shop.goto(shop_url)
    expect(shop.locator("h1")).to_have_text("Warm feet, all winter")
    with shop.expect_response("**/assign") as response_info:
        shop.click("#allow")
    if response_info.value.json()["changes"]:
        return True
    shop.click("#forget")
    return False


@pytest.mark.usefixtures("browser_available")
def test_edit_is_served_in_the_shop_and_its_conversion_appears_in_the_report(up):
    with run_geoab_serve(up.geoab) as (_, server_url), up.open_browser(EDITOR_PATH) as editor:
        shop_url = f"{server_url}/sites/shop/shop/"
        add_headline_slot(editor, shop_url)
        assert run_query(up.store, "select * from geoab.site_visits").empty

        shop = editor.context.browser.new_page()
        wait_until(lambda: try_visit_with_headline(shop, shop_url))
        expect(shop.locator("h1")).to_have_text(HEADLINE)
        with shop.expect_response("**/convert") as response_info:
            shop.click("#buy")
        assert response_info.value.ok

        now = run_query(up.store, "select now()")["now"][0].isoformat()
        output = up.geoab("run", "site", "--market", "shop", "--as-of", now)
        shop.goto(Path(re.search(r"Report: (.+)", output)[1]).as_uri())
        row = shop.locator("#pages tr", has_text=HEADLINE)
        expect(row.locator("td").last).to_have_text("1")


def test_editor_requires_edit_permission_on_the_markets_site_dag(up):
    def get_statuses(client, editor=EDITOR_PATH, **headers):
        headers["origin"] = up.url
        return [
            client.get(editor).status_code,
            client.put(f"{editor}/preview", json={}, headers=headers).status_code,
            client.put(f"{editor}/layout?replaces=-1", json={}, headers=headers).status_code,
        ]

    manager, guest = (up.create_client(name) for name in ("manager", "guest"))
    assert get_statuses(manager) == [200, 200, 409]
    assert get_statuses(manager, "/geoab/sites/stale") == [403] * 3
    assert get_statuses(manager, **{"sec-fetch-site": "same-site"}) == [200, 403, 403]
    assert get_statuses(guest) == [403] * 3
    assert get_statuses(up.anonymous) == [401] * 3


def test_invalid_slot_gets_422_with_the_path_of_its_field(up):
    def save_slot(**fields):
        slot = {"name": "Picture", "kind": "image", "selector": "img", "values": ["/a.png"]}
        response = up.api.put(f"{EDITOR_PATH}/layout?replaces=0", json={"slots": [slot | fields]})
        assert response.status_code == 422
        return response.json()

    refusal = save_slot(values=["javascript:x"])
    assert refusal["path"] == ["slots", 0, "values", 0]
    assert "'javascript:x'" in refusal["detail"]
    assert save_slot(name="")["path"] == ["slots", 0, "name"]
    assert save_slot(selector="#headline[")["path"] == ["slots", 0, "selector"]
