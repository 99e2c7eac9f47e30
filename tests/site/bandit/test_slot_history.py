import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks import site
from geoab_tasks.errors import DataError
from geoab_tasks.site import ORIGINAL
from geoab_tasks.site.bandit import slot_history
from geoab_tasks.site.bandit.pages import ABSENT_SLOT

HEADLINE = {"headline": [ORIGINAL, "Hello"]}
BOTH = HEADLINE | {"button": [ORIGINAL, "Buy"]}


def count_visits(optimizer, slots, visit_count=4_000, *, rate=0.1, seed=0):
    """Count uniformly random pages of `slots`, where "Hello" adds 50% and "Buy" 100%."""
    rng = np.random.default_rng(seed)
    pages = pd.DataFrame({slot: rng.choice(values, visit_count) for slot, values in slots.items()})
    rates = rate * 1.5 ** (pages == "Hello").any(axis=1) * 2 ** (pages == "Buy").any(axis=1)
    converted, amounts = rng.random(visit_count) < rates, rng.lognormal(4, 0.3, visit_count)
    optimizer.update_variants(pages[[]], pages, converted, amounts=amounts)
    return pages


def get_decisions(optimizer):
    return optimizer.findings().decisions.set_index(["slot", "value"])


def get_visits(optimizer):
    return get_decisions(optimizer)["visits"].to_dict()


def test_added_slot_keeps_the_pages_visits_and_the_other_slots_intervals():
    optimizer = site.Optimizer(HEADLINE)
    pages = count_visits(optimizer, HEADLINE)
    before = get_decisions(optimizer).loc["headline", "Hello"]
    optimizer.set_slots(BOTH)
    best = optimizer.findings().matrix.iloc[0]
    assert best["page"] == {"headline": "Hello", "button": ORIGINAL}
    assert best["visits"] == (pages["headline"] == "Hello").sum()
    assert best["rate"] == pytest.approx(0.15, rel=0.1)
    after, bounds = get_decisions(optimizer).loc["headline", "Hello"], ["effect_low", "effect_high"]
    assert after[bounds].tolist() == pytest.approx(before[bounds].tolist(), abs=0.05)


def test_visits_without_an_added_slot_are_credited_to_its_original_but_missing_values_are_not():
    optimizer = site.Optimizer(HEADLINE)
    count_visits(optimizer, HEADLINE, 100)
    optimizer.set_slots(BOTH)
    pages = count_visits(optimizer, HEADLINE, 20)
    optimizer.learn(pages[[]], pages, np.zeros(20))
    count_visits(optimizer, HEADLINE | {"button": [ABSENT_SLOT]}, 3)
    count_visits(optimizer, HEADLINE | {"button": [None]}, 50)
    assert get_visits(optimizer)["button", ORIGINAL] == 143


def test_added_slot_without_an_original_starts_with_no_visits():
    optimizer = site.Optimizer(HEADLINE)
    count_visits(optimizer, HEADLINE, 100)
    optimizer.set_slots(HEADLINE | {"button": ["x", "y"]})
    assert get_decisions(optimizer).loc["button", "visits"].tolist() == [0, 0]


@pytest.mark.parametrize("demand", [0.85, 1.15])
def test_demand_change_at_a_slots_addition_is_not_the_effect_of_its_values(demand):
    probabilities, slots = [], HEADLINE | {"button": [ORIGINAL, "Same"]}
    for seed in range(4):
        optimizer = site.Optimizer(HEADLINE)
        count_visits(optimizer, HEADLINE, 40_000, rate=0.3, seed=seed)
        optimizer.set_slots(slots)
        count_visits(optimizer, slots, rate=0.3 * demand, seed=seed + 10)
        probabilities.append(
            optimizer.findings().values.set_index("value").loc["Same", "probability_best"]
        )
    assert 0.15 < np.mean(probabilities) < 0.85


def test_both_values_of_an_added_slot_get_traffic():
    optimizer = site.Optimizer(HEADLINE)
    count_visits(optimizer, HEADLINE)
    optimizer.set_slots(BOTH)
    assert get_decisions(optimizer).loc["button", "probability"].min() > 0.25


@pytest.mark.parametrize("edited", [BOTH | {"headline": [ORIGINAL, "Helo"]}, HEADLINE])
@pytest.mark.parametrize("was_known", [True, False])
def test_restored_value_or_slot_has_all_its_evidence(edited, was_known):
    unedited = site.Optimizer(BOTH, objective="revenue")
    optimizer = site.Optimizer(BOTH if was_known else edited, objective="revenue")
    for seed in range(2):
        count_visits(unedited, BOTH, seed=seed)
        count_visits(optimizer, BOTH, seed=seed)
        optimizer.set_slots(edited)
        optimizer = site.Optimizer.from_dict(json.loads(json.dumps(optimizer.to_dict())))
    optimizer.set_slots(BOTH)
    assert get_visits(optimizer) == get_visits(unedited)
    expected = get_decisions(unedited)["effect"].tolist()
    assert get_decisions(optimizer)["effect"].tolist() == pytest.approx(expected, abs=0.02)


def test_visits_with_a_removed_slots_value_are_not_counted_as_a_current_page():
    optimizer = site.Optimizer(BOTH)
    pages = count_visits(optimizer, BOTH, 10_000)
    optimizer.set_slots(HEADLINE)
    findings = optimizer.findings()
    best = findings.matrix.iloc[0]
    assert best["visits"] == (pages == ["Hello", ORIGINAL]).all(axis=1).sum()
    assert best["rate"] == pytest.approx(0.15, rel=0.1)
    assert findings.clusters["visits"].sum() == 10_000


@pytest.mark.parametrize("method", ["thompson", "proportional"])
@pytest.mark.parametrize("name", ["title", "button"])
def test_renamed_slot_keeps_its_visits_and_gets_those_under_its_former_name(method, name):
    optimizer = site.Optimizer(BOTH, method=method)
    earlier_pages = count_visits(optimizer, BOTH, 200)
    for _ in range(2):
        optimizer.set_slots({name: HEADLINE["headline"]}, renamed={"headline": name})
    later_pages = count_visits(optimizer, HEADLINE, 100)
    expected = (pd.concat([earlier_pages, later_pages])["headline"] == "Hello").sum()
    assert get_visits(optimizer)[name, "Hello"] == expected


@pytest.mark.parametrize("renamed", [{"headline": "typo"}, {"a": "button", "b": "button"}])
def test_invalid_renamed_raises(renamed):
    with pytest.raises(DataError, match=r"^renamed .*'(typo|button)'"):
        site.Optimizer(BOTH).set_slots(BOTH, renamed=renamed)


def test_only_the_most_recently_removed_values_and_slots_are_kept(monkeypatch):
    monkeypatch.setattr(slot_history, "MAX_REMOVED_VALUES", 2)
    monkeypatch.setattr(slot_history, "MAX_REMOVED_SLOTS", 1)
    optimizer = site.Optimizer(BOTH)
    pages = count_visits(optimizer, BOTH, 200)
    for index in range(3):
        optimizer.set_slots({"headline": [ORIGINAL, f"v{index}"], f"slot{index}": [ORIGINAL, "x"]})
    recorded = optimizer.to_dict()["state"]["recorded_space"]
    assert recorded["slots"] == ["headline", "slot2", "slot1"]
    assert recorded["values"][0] == [ORIGINAL, "v2", "v1", "v0"]
    assert get_visits(optimizer)["headline", ORIGINAL] == (pages == ORIGINAL).all(axis=1).sum()


def test_extra_column_of_pages_is_not_stored():
    optimizer = site.Optimizer(HEADLINE)
    count_visits(optimizer, HEADLINE | {"user_id": ["customer-17"]}, 10)
    assert "customer-17" not in json.dumps(optimizer.to_dict())


LAYOUTS = st.dictionaries(
    st.sampled_from("abc"),
    st.lists(st.sampled_from("xyz"), min_size=1, unique=True).map(lambda rest: [ORIGINAL, *rest]),
    min_size=1,
)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(LAYOUTS, min_size=2, max_size=4))
def test_any_edits_preserve_every_values_visits(layouts):
    optimizer, batches = site.Optimizer(layouts[0], objective="revenue"), []
    for seed, slots in enumerate(layouts):
        optimizer.set_slots(slots)
        batches.append(count_visits(optimizer, slots, 500, seed=seed))
    optimizer.set_slots(layouts[0])
    pages = pd.concat(batches).fillna(ORIGINAL)
    for (slot, value), visits in get_visits(optimizer).items():
        assert visits == (pages[slot] == value).sum()
