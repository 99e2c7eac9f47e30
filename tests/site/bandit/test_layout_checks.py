import pytest

from geoab_tasks.simulation.shop_traffic import LAYOUT
from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.bandit.layout_checks import find_problems


def make_slot(**fields):
    return {"name": "Title", "kind": "text", "selector": "h1", "values": ["a"]} | fields


@pytest.mark.parametrize(
    ("slot", "path", "expected_text"),
    [
        (make_slot(selector="#headline["), ("selector",), "not a valid CSS selector"),
        (make_slot(selector="h1::before"), ("selector",), "pseudo-element ::before"),
        (make_slot(selector="h1:contains('a')"), ("selector",), "':contains'"),
        (make_slot(kind="order", values=["2, 1", "3, 1, 2"]), ("values", 1), "3 items"),
        (make_slot(kind="order", values=["1, 2, 3"]), ("values", 0), "original order"),
        (make_slot(kind="order", values=["2, 1", "2 1"]), ("values", 1), "repeats value 1"),
    ],
)
def test_slot_that_cannot_work_is_refused_but_still_loads(slot, path, expected_text):
    [problem] = find_problems({"slots": [slot]})
    assert problem.path == ("slots", 0, *path)
    assert expected_text in problem.message
    layout = SiteLayout(slots=[slot])
    assert len(layout.list_changes({"Title": slot["values"][0]})) == 1


def test_every_invalid_field_is_reported_once():
    slots = [
        make_slot(name=" ", values=[""]),
        make_slot(selector="a >", values=["a", "b\tc"]),
        make_slot(values=[]),
        make_slot(values=["a", "a"]),
    ]
    assert [problem.path for problem in find_problems({"url": "shop", "slots": slots})] == [
        ("url",),
        ("slots", 0, "name"),
        ("slots", 0, "values", 0),
        ("slots", 1, "selector"),
        ("slots", 1, "values", 1),
        ("slots", 2, "values"),
        ("slots", 3, "values", 1),
    ]


@pytest.mark.parametrize(
    ("second_slot", "field", "expected_text"),
    [
        (make_slot(name="Offer"), "selector", "'Title' and 'Offer'"),
        (make_slot(selector="h2"), "name", "1 (h1) and 2 (h2) have the same name, 'Title'"),
    ],
)
def test_problem_between_two_slots_names_both(second_slot, field, expected_text):
    [problem] = find_problems({"slots": [make_slot(), second_slot]})
    assert problem.path == ("slots", 1, field)
    assert expected_text in problem.message


def test_demo_layout_has_no_problems():
    assert find_problems(LAYOUT.model_dump()) == []
