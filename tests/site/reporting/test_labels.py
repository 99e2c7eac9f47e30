from geoab_tasks.site import variant_id
from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.reporting.labels import generate_page_labels


def test_label_is_independent_of_rank_other_pages_and_new_slots():
    pages = [{"headline": value, "button": "Buy"} for value in (ORIGINAL, "a", "b", "c")]
    later_pages = [{"picture": ORIGINAL} | page for page in reversed(pages[1:])]
    labels, later_labels = generate_page_labels(pages), generate_page_labels(later_pages)
    assert list(later_labels.values()) == list(labels.values())[:0:-1]
    original = {"headline": ORIGINAL}
    assert generate_page_labels([original]) == {variant_id(original): "Original"}


def test_colliding_labels_are_extended():
    labels = generate_page_labels({"headline": str(index)} for index in range(1_000)).values()
    assert len(set(labels)) == 1_000
    assert {len(label) for label in labels} == {4, 11}
