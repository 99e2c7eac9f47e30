import pytest

from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.storage.layouts import (
    EditConflictError,
    read_layout,
    read_versions,
    save_layout,
)
from tests.site.support import NOON, define_layout, make_headline_slot


def test_save_over_an_outdated_version_raises_and_changes_nothing(store):
    first = SiteLayout(slots=[make_headline_slot("First")])
    second = SiteLayout(slots=[make_headline_slot("Second")])
    with store.begin() as connection:
        assert save_layout(connection, "fi", first, replaces=0, saved_by="a") == 1
        with pytest.raises(EditConflictError, match="version 0"):
            save_layout(connection, "fi", second, replaces=0, saved_by="b")
        assert read_layout(connection, "fi").layout == first
        assert read_layout(connection, "se").version == 0


def test_only_a_repeat_of_the_latest_save_succeeds_without_a_new_version(store):
    first = SiteLayout(slots=[make_headline_slot("First")])
    with store.begin() as connection:
        for _ in range(2):
            assert save_layout(connection, "fi", first, replaces=0, saved_by="a") == 1
        assert read_layout(connection, "fi").version == 1
        for layout, saved_by in (first, "b"), (SiteLayout(), "a"):
            with pytest.raises(EditConflictError):
                save_layout(connection, "fi", layout, replaces=0, saved_by=saved_by)
        save_layout(connection, "fi", SiteLayout(), replaces=1, saved_by="b")
        with pytest.raises(EditConflictError):
            save_layout(connection, "fi", first, replaces=0, saved_by="a")


def test_versions_are_read_in_pages_newest_first(store):
    for value in "abc":
        define_layout(store, make_headline_slot(value), saved_at=NOON)
    with store.connect() as connection:
        assert [saved.version for saved in read_versions(connection, "fi", limit=2)] == [3, 2]
        [oldest] = read_versions(connection, "fi", limit=2, before=2)
        assert read_versions(connection, "se", limit=2) == []
    assert (oldest.version, oldest.saved_at, oldest.saved_by) == (1, NOON, "test")
    assert oldest.layout.slots[0].values == ("a",)
