"""The site editor in Chromium: it loses no edit, and refuses what cannot work."""

import datetime as dt
import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.storage.layouts import read_layout, save_layout
from tests.browsers import launch_browser
from tests.services import BROWSER_TIMEOUT_SECONDS
from tests.site.support import make_visit, record_visits, run_geoab_serve
from tests.support import execute_sql

EDITOR_PATH = "/geoab/sites/shop"
SAVE_ROUTE = "**/layout?*"
ORIGINAL_HEADLINE = "Warm feet, all winter"


def make_slot(name, selector, *values, kind="text"):
    return {"name": name, "kind": kind, "selector": selector, "values": values}


HEADLINE = make_slot("headline", "#headline", "Hello", "Welcome")
BUTTON = make_slot("button", "#buy", "Buy")


@pytest.fixture(scope="module")
def shop_url(up):
    with run_geoab_serve(up.geoab) as (_, server_url):
        yield f"{server_url}/sites/shop/shop/"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=BROWSER_TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


def log_in(context, up):
    """Set the admin's cookie, which is much faster than loading Airflow's login form."""
    token = up.api.headers["authorization"].removeprefix("Bearer ")
    context.add_cookies([{"name": "_token", "value": token, "url": up.url}])


@pytest.fixture
def open_editor(browser, up, shop_url):
    """Yield a function that saves `slots`, if any, and opens the editor in a new tab."""
    context = browser.new_context()
    context.set_default_timeout(BROWSER_TIMEOUT_SECONDS * 1000)
    log_in(context, up)
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))

    def clear_market():
        for table in "site_layouts", "site_visits":
            execute_sql(up.store, f"delete from geoab.{table} where market = 'shop'")

    def open_tab(*slots):
        if slots:
            layout = SiteLayout(url=shop_url, slots=slots)
            with up.store.begin() as connection:
                save_layout(connection, "shop", layout, replaces=0, saved_by="maija")
        page = context.new_page()
        page.goto(up.url + EDITOR_PATH)
        expect(page.locator(".slot").first).to_contain_text(f"The original: {ORIGINAL_HEADLINE}")
        expect(page.get_by_role("button", name="Save and go live")).to_be_disabled()
        return page

    clear_market()
    yield open_tab
    context.close()
    clear_market()
    assert errors == []


def get_field(page, *path):
    return page.locator(f"[data-path='{'.'.join(map(str, ('slots', *path)))}']")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save_and_expect(page, expected_status):
    click_button(page, "Save and go live")
    expect(page.get_by_role("status")).to_contain_text(expected_status)


def read_saved(up):
    """Return the latest version, and its values by slot name."""
    with up.store.connect() as connection:
        saved = read_layout(connection, "shop")
    return saved.version, {slot.name: list(slot.values) for slot in saved.layout.slots}


def test_conflict_keeps_the_edits_of_both_tabs_and_history_restores_a_version(up, open_editor):
    first, second = open_editor(HEADLINE, BUTTON), open_editor()
    get_field(first, 0, "values", 0).fill("First hello")
    get_field(first, 0, "values", 1).fill("First welcome")
    save_and_expect(first, "Saved as version 2")
    get_field(second, 0, "values", 0).fill("Second <b>hello</b>")
    get_field(second, 1, "values", 0).fill("Second buy")
    click_button(second, "Save and go live")
    expect(second.locator("legend")).to_have_text(["headline: the value “Hello”"])
    click_button(second, "Cancel")
    expect(second.get_by_role("status")).to_contain_text("Version 2 by admin is newer")
    click_button(second, "Save and go live")
    second.get_by_label("Your edit: Second <b>hello</b>").check()
    click_button(second, "Merge")
    expect(second.get_by_role("status")).to_contain_text("merged with your edits")
    save_and_expect(second, "Saved as version 3")
    merged = {"headline": ["Second <b>hello</b>", "First welcome"], "button": ["Second buy"]}
    assert read_saved(up) == (3, merged)

    click_button(first, "Version history")
    versions = first.locator("#history ol > li")
    expect(versions.first).to_contain_text("button: changed “Buy” to “Second buy”")
    expect(versions.last).to_contain_text("maija")
    click_button(versions.last, "Restore")
    expect(first.get_by_role("status")).to_contain_text("Saved as version 4")
    assert read_saved(up) == (4, {"headline": ["Hello", "Welcome"], "button": ["Buy"]})


def test_slow_or_unanswered_save_loses_no_edit_and_its_retry_is_no_conflict(up, open_editor):
    page = open_editor(HEADLINE)
    field = get_field(page, 0, "values", 0)

    def type_during_request(route):
        field.fill("Typed during the save")
        route.continue_()

    def drop_response(route):
        route.fetch()
        route.abort()

    field.fill("Submitted")
    page.route(SAVE_ROUTE, type_during_request, times=1)
    save_and_expect(page, "Your later edits are not saved yet")
    expect(field).to_have_value("Typed during the save")
    assert read_saved(up) == (2, {"headline": ["Submitted", "Welcome"]})

    page.route(SAVE_ROUTE, drop_response, times=1)
    save_and_expect(page, "Airflow did not respond")
    save_and_expect(page, "Saved as version 3")

    field.fill("Stored without a response")
    page.route(SAVE_ROUTE, drop_response, times=1)
    save_and_expect(page, "Airflow did not respond")
    field.fill("Edited before the retry")
    save_and_expect(page, "Saved as version 5")
    assert read_saved(up) == (5, {"headline": ["Edited before the retry", "Welcome"]})


def test_edits_survive_an_expired_login_a_discard_and_a_closed_tab(up, open_editor):
    page = open_editor(HEADLINE)
    field = get_field(page, 0, "values", 0)
    page.context.clear_cookies()
    field.fill("Draft")
    save_and_expect(page, "Your login has expired")
    log_in(page.context, up)
    redirect = {"status": 302, "headers": {"location": page.url}}
    page.route("**/api/v2/auth/login?next=*", lambda route: route.fulfill(**redirect))
    page.get_by_role("link", name="Log in again").click()
    expect(page.get_by_role("status")).to_contain_text("Your earlier edits are recovered")
    expect(field).to_have_value("Draft")

    click_button(page, "Discard edits")
    expect(field).to_have_value("Hello")
    click_button(page, "Undo")
    page.close()
    page = open_editor()
    click_button(page, "Continue them here")
    save_and_expect(page, "Saved as version 2")
    assert read_saved(up) == (2, {"headline": ["Draft", "Welcome"]})
    assert not [key for key in page.evaluate("Object.keys(localStorage)") if "draft" in key]


def test_previews_add_no_history_entry_and_escape_cancels_a_pick(open_editor, shop_url):
    page = open_editor(HEADLINE)
    preview = page.frame_locator("iframe")
    history_length = page.evaluate("history.length")
    page.get_by_label("Address of the page").fill(f"{shop_url}?page=2")
    for value in "One", "Two":
        get_field(page, 0, "values", 0).fill(value)
        expect(preview.locator("h1")).to_have_text(value)
    assert page.evaluate("history.length") == history_length

    pick_button = page.get_by_role("button", name="Pick")
    for focused_element in pick_button, preview.locator("#buy"):
        pick_button.click()
        expect(preview.locator("html")).to_have_css("cursor", "crosshair")
        focused_element.press("Escape")
        expect(pick_button).to_have_attribute("aria-pressed", "false")
        expect(preview.locator("html")).to_have_css("cursor", "auto")
    expect(get_field(page, 0, "selector")).to_have_value("#headline")


def test_faults_of_an_earlier_layout_are_marked_at_their_fields_and_refused(up, open_editor):
    faults = [
        (make_slot("syntax", "#headline[", "a"), ("selector",), "not a valid CSS selector"),
        (make_slot("image", "h1", "/a.png", kind="image"), ("selector",), "cannot be applied"),
        (make_slot("file", "#picture", "/a.png", kind="image"), ("values", 0), "cannot be applied"),
        (make_slot("list", "ul", "4, 1, 2, 3", kind="order"), ("values", 0), "on the page: 3"),
        (make_slot("hero", ".hero", "a"), ("selector",), "“hero” would erase the element of “head"),
        (make_slot("title", "h1", "a"), ("selector",), "“headline” and “title” change the same"),
        (make_slot("absent", "#absent", "a"), ("selector",), "Nothing on the previewed page"),
    ]
    page = open_editor(HEADLINE, *(slot for slot, _, _ in faults))
    for index, (_, path, expected_text) in enumerate(faults, 1):
        expect(get_field(page, index, *path)).to_have_accessible_description(
            re.compile(expected_text)
        )

    get_field(page, 0, "values", 1).fill("")
    save_and_expect(page, "headline: This value is blank")
    expect(get_field(page, 0, "values", 1)).to_be_focused()
    get_field(page, 0, "values", 1).fill("Welcome")
    page.get_by_label("Remove the slot").nth(1).click()
    save_and_expect(page, "image: This cannot be applied")
    expect(page.get_by_role("button", name="Save anyway")).to_be_hidden()
    assert read_saved(up)[0] == 1


def test_unchecked_slot_needs_a_confirmation_and_its_live_failures_are_shown(up, open_editor):
    page = open_editor(HEADLINE)
    get_field(page, 0, "selector").fill("#members-only")
    save_and_expect(page, "appears only for some visitors")
    click_button(page, "Save anyway")
    expect(page.get_by_role("status")).to_contain_text("Saved as version 2")
    page.get_by_label("Address of the page").fill("")
    get_field(page, 0, "values", 1).fill("Unchecked")
    save_and_expect(page, "cannot be checked without a preview")
    click_button(page, "Save anyway")
    expect(page.get_by_role("status")).to_contain_text("Saved as version 3")

    now, failure = dt.datetime.now(dt.UTC), json.dumps({"headline": "image_not_loaded"})
    visits = [
        make_visit(f"v{index}", now)
        | {"market": "shop", "layout_version": 3, "failed_slots": failure if index else None}
        for index in range(50)
    ]
    record_visits(up.store, visits)
    page.reload()
    expect(page.locator(".failure")).to_have_text(
        [re.compile(r"Could not be applied for 98% of visitors \(49 of 50\): the image"), ""]
    )
    save_and_expect(page, "Saved as version 4")  # A save without edits lifts the suspension.


MERGE_SCRIPT = """async cases => {
  const { mergeLayouts } = await import("./shop/scripts/merge.js");
  return cases.map(sides => {
    let collisionCount = 0;
    const layouts = sides.map(slots => ({ url: null, slots }));
    const { slots } = mergeLayouts(...layouts, (label, mine) => (collisionCount++, mine));
    return { slots, collisionCount };
  });
}"""


def test_merge_keeps_every_change_that_does_not_collide(open_editor):
    def make_slots(description):
        """Convert "a:xy b:z" to the slots a, with the values x and y, and b."""
        pairs = (part.split(":") for part in description.split())
        return [make_slot(name, "h1") | {"values": list(values)} for name, values in pairs]

    # The base, my layout, their layout, the result if I choose my side, and the collision count.
    cases = [
        ("a:xy", "a:Xy", "a:xY", "a:XY", 0),
        ("a:xy", "a:y", "a:xyz", "a:yz", 0),
        ("a:x", "a:xy", "a:xz", "a:xzy", 0),
        ("a:x", "a:X", "a:X", "a:X", 0),
        ("a:x b:x", "b:x c:x", "a:x d:x", "d:x c:x", 0),
        ("", "a:x", "a:y", "a:yx", 0),
        ("a:x", "a:x :y :z a:w", "a:X", "a:X :y :z a:w", 0),
        ("a:xy", "a:1y", "a:2yz", "a:1yz", 1),
        ("a:xy", "a:Xy", "a:y", "a:Xy", 1),
        ("a:x", "a:xy", "", "a:xy", 1),
        ("a:x", "", "a:xy", "", 1),
    ]
    page = open_editor(HEADLINE)
    results = page.evaluate(MERGE_SCRIPT, [list(map(make_slots, case[:3])) for case in cases])
    assert results == [{"slots": make_slots(case[3]), "collisionCount": case[4]} for case in cases]
