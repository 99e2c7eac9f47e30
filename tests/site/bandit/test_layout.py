import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from geoab_tasks.site.bandit.layout import (
    ORIGINAL,
    ElementChange,
    SiteLayout,
    Slot,
    compute_value_id,
)
from tests.site.support import make_headline_slot


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("image", "javascript:alert(1)"),
        ("image", "data:image/svg+xml,<svg/>"),
        ("image", "//elsewhere.example/a.png"),
        ("image", "/\\elsewhere.example/a.png"),
        ("order", "1, 1"),
        ("order", "2, 3"),
        ("visibility", "none"),
        ("text", ORIGINAL),
        ("text", " "),
        ("text", "a\x00b"),
        ("text", "a" * 501),
        ("html", "<b>bold</b>"),
    ],
)
def test_value_that_is_invalid_for_its_kind_raises(kind, value):
    with pytest.raises(ValidationError) as raised:
        Slot(name="slot", kind=kind, selector="#a", values=[value])
    error = raised.value.errors()[0]
    assert error["loc"] in (("kind",), ("values", 0)) or repr(value) in error["msg"]


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ({"url": "javascript:alert(1)"}, r"url.*'javascript:alert\(1\)'"),
        ({"slots": [make_headline_slot("a"), make_headline_slot("b", selector="h2")]}, "same name"),
        ({"slots": [make_headline_slot("a", "a")]}, "'headline'.*'a' 2"),
        ({"slots": [make_headline_slot(*map(str, range(256)))]}, "257.*256"),
    ],
)
def test_invalid_layout_raises(layout, pattern):
    with pytest.raises(ValidationError, match=pattern):
        SiteLayout(**layout)


@given(st.text("ab", max_size=5), st.text("ab", max_size=5))
def test_long_values_that_differ_only_in_the_middle_have_different_ids(first, second):
    ids = [compute_value_id("x" * 100 + middle + "y" * 100) for middle in (first, second)]
    assert (ids[0] == ids[1]) == (first == second)
    assert len(ids[0]) <= 60


def test_original_and_removed_values_produce_no_changes():
    long_value = "A long story. " * 10 + "The end."
    layout = SiteLayout(slots=[make_headline_slot("Hello", long_value)])
    assert layout.list_changes({"headline": compute_value_id(long_value)}) == [
        ElementChange("text", "#headline", long_value)
    ]
    assert layout.list_changes({"headline": ORIGINAL}) == []
    assert layout.list_changes({"headline": "Removed", "gone": "Hello"}) == []
