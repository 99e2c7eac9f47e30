import json

import pytest

from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.storage import failures
from geoab_tasks.site.storage.failures import ValueFailures, read_failures
from tests.site.support import (
    NOON,
    define_layout,
    make_headline_slot,
    make_visit,
    record_visits,
    shift_noon,
)


def test_failures_are_counted_over_the_last_day_of_the_live_layout(store, monkeypatch):
    def make_failure(minutes, reason=None, **options):
        failed_slots = reason and json.dumps({"headline": reason})
        return make_visit("a", shift_noon(minutes), **options) | {"failed_slots": failed_slots}

    def read(until, market="fi"):
        with store.connect() as connection:
            return read_failures(connection, market, until)

    define_layout(store, make_headline_slot("Hello", "Welcome"))
    visits = [
        make_failure(-1441, "no_element"),
        make_failure(-8, "element_removed"),
        make_failure(-7, "no_element"),
        make_failure(-6, "no_element"),
        make_failure(-5),
        make_failure(-4, headline="Welcome"),
        make_failure(-3, "wrong_element", headline=ORIGINAL),
        make_failure(-2, is_holdout=True),
        make_failure(0, "no_element"),
    ]
    record_visits(store, visits)
    define_layout(store, make_headline_slot("Hello", selector="h1"), saved_at=shift_noon(1))
    original = ValueFailures("headline", ORIGINAL, 1, 1, "wrong_element")
    assert set(read(NOON)) == {original, ValueFailures("headline", "Hello", 4, 3, "no_element")}
    assert read(shift_noon(2)) == read(None) == read(NOON, "se") == []
    monkeypatch.setattr(failures, "MAX_VISITS", 3)
    assert read(NOON) == [original]


@pytest.mark.parametrize(
    ("value", "counts", "expected"),
    [
        ("a", (20, 20, 20), True),
        ("a", (19, 19, 19), False),
        ("a", (100, 89, 89), False),
        ("a", (100, 100, 30), True),  # The element is missing for the others.
        ("a", (100, 95, 0), False),  # The element exists for only some visitors.
        (ORIGINAL, (99, 99, 99), False),
    ],
)
def test_value_is_suspended_if_it_is_itself_broken(value, counts, expected):
    visit_count, failure_count, own_count = counts
    entry = ValueFailures("headline", value, visit_count, failure_count, "no_element", own_count)
    assert entry.is_suspended == expected
