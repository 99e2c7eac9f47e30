from dataclasses import replace

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.segments import Model, api, fit_segments
from geoab_tasks.segments.modeling.reference import Allocation, ReferenceState
from tests.segments.support import (
    compute_group_modes,
    fit_with_defaults,
    get_segment_ids,
    simulate_market,
)

pytestmark = pytest.mark.filterwarnings("ignore::geoab_tasks.segments.NoStructureWarning")


@pytest.mark.parametrize("k", [3, 4, 5])
def test_ids_keep_their_meaning_when_segments_are_added_or_removed(fitted, k):
    bookings, true_labels = simulate_market(k, seed=1)
    result = fit_with_defaults(bookings, reference=fitted.result)
    reference_ids = compute_group_modes(get_segment_ids(fitted.result), fitted.true_labels)
    segment_ids = compute_group_modes(get_segment_ids(result), true_labels)
    assert result.k == k
    assert segment_ids.tolist() == [*reference_ids, 5][:k]


def test_the_id_of_a_removed_segment_is_not_reused(fitted):
    three_segments = fit_with_defaults(simulate_market(3, seed=1)[0], reference=fitted.result)
    four_segments = fit_with_defaults(simulate_market(4, seed=2)[0], reference=three_segments)
    assert set(get_segment_ids(four_segments)) - set(get_segment_ids(three_segments)) == {5}


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"min_bookings": 2}, r"reference.*min_bookings=2.*\b1\b"),
        ({"categories": ["tier"]}, r"reference.*categories=\['tier'\].*\['cuisine', 'tier'\]"),
    ],
)
def test_a_reference_with_other_features_raises_data_error(fitted, arguments, pattern):
    with pytest.raises(DataError, match=pattern):
        fit_with_defaults(fitted.bookings, reference=fitted.result, **arguments)


def test_retail_customers_without_new_bookings_keep_their_id_for_four_weeks(shared_data):
    bookings = pd.read_csv(shared_data / "online_retail" / "bookings.csv.gz")
    reference = fit_segments(bookings, as_of="2011-10-01", categories=["country"])
    result = fit_segments(bookings, as_of="2011-10-29", categories=["country"], reference=reference)
    is_new = bookings["booked_at"].between("2011-10-01", "2011-10-29")
    active_user_ids = bookings.loc[is_new, "user_id"].dropna().astype(int).astype(str)
    expected_ids = get_segment_ids(reference).drop(active_user_ids, errors="ignore")
    assert (get_segment_ids(result)[expected_ids.index] == expected_ids).mean() > 0.9


def test_a_chain_of_stored_models_remembers_the_id_of_an_added_and_removed_segment(fitted):
    model = fitted.result.model
    for k, seed in [(5, 1), (4, 2), (5, 3)]:
        bookings, _ = simulate_market(k, seed, customer_count=500)
        reference = Model.from_json(model.to_json())
        model = fit_with_defaults(bookings, min_k=k, max_k=k, reference=reference).model
    assert model.segment_ids == [1, 2, 3, 4, 6]


def test_added_retail_segments_do_not_switch_between_local_optima(shared_data, monkeypatch):
    bookings = pd.read_csv(shared_data / "online_retail" / "bookings.csv.gz")

    def fit_model(as_of, k, reference=None):
        return fit_segments(
            bookings, as_of=as_of, categories=["country"], min_k=k, max_k=k, reference=reference
        ).model

    reference = fit_model("2011-09-01", 5)
    first_model = fit_model("2011-09-08", 7, reference)
    state = ReferenceState(next_segment_id=8, allocations=(Allocation(first_model, (6, 7)),))
    monkeypatch.setattr(api, "ReferenceState", lambda model: replace(state, model=model))
    assert fit_model("2011-09-29", 7, reference).segment_ids == list(range(1, 8))
    assert fit_model("2011-09-08", 7, reference) == first_model
