"""The snippet's reports of slots that it could not apply."""

import pytest

from geoab_tasks.site.bandit.layout import ORIGINAL, Slot
from tests.site.serving.support import (
    assign_values,
    expect_warning,
    open_shop,
    read_failed_slots,
    start_visit,
    wait_for_failed_slots,
)

IMAGE = "/sites/fi/shop/day.svg"
# Slot name: (kind, selector, value, expected reason for the value, and for the original)
CASES = {
    "headline": ("text", "#headline", "Hello", None, None),
    "picture": ("image", "#picture", "/missing.png", "image_not_loaded", None),
    "invalid": ("text", "#headline[", "x", "invalid_selector", "invalid_selector"),
    "absent": ("visibility", "#absent", "hidden", "no_element", "no_element"),
    "image on text": ("image", "#banner", IMAGE, "wrong_element", "wrong_element"),
    "text on image": ("text", "#picture", "x", "wrong_element", "wrong_element"),
    "text on script": ("text", "#empty", "x", "wrong_element", "wrong_element"),
    "partly usable": ("text", "#frame, #promotion", "x", None, None),
    "long order": ("order", "#list", "4, 3, 2, 1", "wrong_child_count", "wrong_child_count"),
    "short order": ("order", "ul", "2, 1", None, None),
    "nested": ("text", "#headline em", "x", "element_removed", None),
}


@pytest.fixture(scope="module")
def slots():
    # Without validation, since an earlier release saved slots that the editor now rejects.
    return [
        Slot.model_construct(name=name, kind=kind, selector=selector, values=(value,))
        for name, (kind, selector, value, *_) in CASES.items()
    ]


def open_visit(page, site, values):
    """Open the shop for the user "u". Return a list that collects the reports that it sends."""
    reports = []
    assign_values(site.store, "u", values)
    page.on("request", lambda request: "/failures" in request.url and reports.append(request))
    open_shop(page, site.url)
    return reports


def test_each_reason_is_reported_and_a_broken_image_is_reverted(page, site):
    open_visit(page, site, {name: case[2] for name, case in CASES.items()})
    start_visit(page, userId="u")
    wait_for_failed_slots(site.store, {name: case[3] for name, case in CASES.items() if case[3]})
    assert page.evaluate("picture.getAttribute('src') + picture.srcset") == "/a.png/a2.png 2x"
    assert page.inner_text("h1") == "Hello"
    assert page.locator("li").all_inner_texts() == ["2", "1", "3"]


@pytest.mark.parametrize("headline", [ORIGINAL, "Hello"])
def test_unusable_slot_is_reported_for_the_original_too(page, site, headline):
    open_visit(page, site, dict.fromkeys(CASES, ORIGINAL) | {"headline": headline})
    start_visit(page, userId="u")
    expected = {name: case[4] for name, case in CASES.items() if case[4]}
    if headline != ORIGINAL:
        expected["nested"] = "element_removed"
    wait_for_failed_slots(site.store, expected)


def test_applied_value_sends_no_report_even_from_a_later_page_without_its_element(page, site):
    reports = open_visit(page, site, {"headline": "Hello", "partly usable": ORIGINAL})
    start_visit(page, userId="u")
    open_shop(page, site.url)
    page.evaluate("headline.remove(); promotion.remove()")
    start_visit(page, userId="u")
    start_visit(page, userId="u")  # A report would precede this request.
    assert (reports, read_failed_slots(site.store)) == ([], None)


def test_failure_is_retried_sent_once_and_cleared_by_a_later_start(page, site):
    reports = open_visit(page, site, {"absent": "hidden"})
    page.route("**/failures", lambda route: route.abort(), times=1)
    with expect_warning(page):
        start_visit(page, userId="u")
    open_shop(page, site.url)
    with page.expect_response("**/failures"):
        start_visit(page, userId="u")
    assert read_failed_slots(site.store) == {"absent": "no_element"}
    start_visit(page, userId="u")
    page.evaluate("banner.id = 'absent'")
    with page.expect_response("**/failures"):
        start_visit(page, userId="u")
    assert page.is_hidden("#absent")
    assert (len(reports), read_failed_slots(site.store)) == (3, None)


def test_image_that_is_still_loading_is_not_failed_by_a_later_page(page, site):
    reports = open_visit(page, site, {"picture": "/missing.png"})
    page.route("**/missing.png", lambda route: None)
    start_visit(page, userId="u")
    page.evaluate("picture.remove()")
    start_visit(page, userId="u")
    start_visit(page, userId="u")
    assert reports == []


def test_start_keeps_children_that_the_site_has_rendered(page, site):
    open_visit(page, site, {"short order": "2, 1"})
    for items in ("<li>a<li>b", "<li>c<li>d"):
        page.evaluate("items => (list.innerHTML = items)", items)
        start_visit(page, userId="u")
    assert page.locator("li").all_inner_texts() == ["d", "c"]
