import datetime as dt
import inspect
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from geoab_tasks import geo
from geoab_tasks.config.geo import Geo
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.distances import find_nearest
from geoab_tasks.geo.data.locations import index_locations, select_points
from geoab_tasks.geo.data.split import dump_split, load_split
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(40, 126, seed=1)
DAILY = MARKET.to_daily()
SHARES = (MARKET.orders.sum() / MARKET.orders.sum().sum()).sort_values(ascending=False)


def design_test_split(daily=DAILY, locations=MARKET.locations, **options):
    return geo.design_split(daily, locations, **{"min_separation_km": 0} | options)


def sum_shares(location_ids):
    return SHARES[list(location_ids)].sum()


def measure_separation_km(locations, first_ids, second_ids):
    indexed = index_locations(locations)
    distances_km, _ = find_nearest(
        select_points(indexed, first_ids), select_points(indexed, second_ids)
    )
    return distances_km.min()


@pytest.fixture(scope="module")
def split():
    return design_test_split()


def test_every_location_is_in_an_arm_or_excluded_with_a_reason():
    daily = pd.concat([DAILY, DAILY[DAILY.location_id == "p0000"].assign(location_id="unlisted")])
    daily = daily[(daily.location_id != "p0001") | (daily.date < "2024-03-01")]
    locations = MARKET.locations.assign(steerable=lambda rows: rows.location_id != "p0002")
    locations.loc[3, "latitude"] = np.nan
    locations.loc[40] = ["empty", 60, 25, True]

    split = design_test_split(daily, locations, exclude={"p0004": "in the spring test"})

    assert split.excluded == {
        "empty": "no orders in the history that was read",
        "p0001": "no orders in the last 28 days",
        "p0002": "ads cannot be steered to it",
        "p0003": "no coordinates",
        "p0004": "in the spring test",
        "unlisted": "not among the locations",
    }
    frame = split.to_frame()
    assert list(frame.location_id) == sorted([*locations.location_id, "unlisted"])
    assert (frame.reason.notna() == (frame.arm == "excluded")).all()
    assert (frame.cell.notna() == (frame.arm == "test")).all()


def test_row_order_and_thread_count_change_nothing(split):
    with threadpool_limits(2):
        shuffled = design_test_split(DAILY.sample(frac=1, random_state=0), MARKET.locations[::-1])
    assert shuffled == split


def test_a_split_survives_json(split):
    adapter = TypeAdapter(geo.Split)
    assert adapter.validate_json(adapter.dump_json(split)) == split


def test_the_design_id_depends_on_the_arms_and_plan_alone(split):
    arms = {"test": split.test_locations[::-1], "control": split.control_locations}
    assert geo.Split.from_locations(**arms).design_id == split.design_id
    assert geo.Split.from_locations(**arms, duration_days=14).design_id != split.design_id


@pytest.mark.parametrize("bounds", [(0.1, 0.12), (0.25, 0.3), (0.7, 0.8)])
def test_the_test_share_is_kept(bounds):
    assert bounds[0] <= sum_shares(design_test_split(test_share=bounds).test_locations) <= bounds[1]


def test_forced_locations_are_in_their_arms():
    split = design_test_split(force_test=SHARES.index[[0, 30]], force_control=SHARES.index[[1, 2]])
    assert set(SHARES.index[[0, 30]]) <= set(split.test_locations)
    assert set(SHARES.index[[1, 2]]) <= set(split.control_locations)


def test_cells_are_kept_apart_from_each_other_and_from_the_control():
    split = design_test_split(cells=2, test_share=(0.4, 0.5), min_separation_km=20)
    first, second = split.cells
    assert 0.4 <= sum_shares(split.test_locations) <= 0.5
    assert min(sum_shares(first), sum_shares(second)) > 0.1
    assert measure_separation_km(MARKET.locations, first, second) >= 20
    assert (
        measure_separation_km(MARKET.locations, split.test_locations, split.control_locations) >= 20
    )


def test_both_arms_fit_the_ad_platforms_limit():
    split = design_test_split(max_targets_per_arm=5, test_share=(0.25, 0.3))
    assert max(len(split.test_locations), len(split.control_locations)) <= 5
    assert "the control is limited to 5 targets" in split.excluded.values()


def test_the_default_separation_suits_a_country_and_scales_down_for_a_city():
    country = design_test_split(min_separation_km=None)
    assert 10 < country.min_separation_km <= 25
    arms = country.test_locations, country.control_locations
    assert measure_separation_km(MARKET.locations, *arms) >= country.min_separation_km

    city = MARKET.locations.assign(
        latitude=60 + MARKET.locations.latitude / 50, longitude=25 + MARKET.locations.longitude / 50
    )
    split = design_test_split(locations=city, min_separation_km=None)
    assert 0 < split.min_separation_km < 1
    assert 0.25 <= sum_shares(split.test_locations) <= 0.35


def test_defaults_are_relaxed_for_three_locations_at_one_point():
    market = simulate_market(3, 91, sizes=[8, 1, 1], events=False)
    split = geo.design_split(market.to_daily(), market.locations.assign(latitude=60, longitude=25))
    assert len(split.locations) == 3
    assert any("25% to 35%" in caveat for caveat in split.caveats)


def test_the_test_group_resembles_the_market(split):
    assert geo.assess_split(DAILY, split).imbalance <= 0.21
    assert geo.assess_split(DAILY, design_test_split(max_imbalance=0.03)).imbalance <= 0.03


def test_the_arms_are_balanced_on_segments(split):
    loyal = pd.Series(np.where(SHARES.index.isin(split.test_locations), 0.8, 0.2), SHARES.index)
    volumes = pd.DataFrame({"loyal": loyal * SHARES, "other": (1 - loyal) * SHARES})
    mix = volumes.rename_axis(columns="segment_id").stack().rename("volume").reset_index()

    balanced = design_test_split(segment_mix=mix)

    test, control = list(balanced.test_locations), list(balanced.control_locations)
    assert volumes.loyal[test].sum() / sum_shares(test) == pytest.approx(
        volumes.loyal[control].sum() / sum_shares(control), abs=0.03
    )


def test_the_search_avoids_locations_that_drift():
    def measure_drifting_share(seed):
        orders = simulate_market(40, 126, seed=seed, sizes=np.ones(40), events=False).orders
        drifting_ids = orders.columns[::2]
        steps = np.random.default_rng(seed + 100).normal(0, 0.05, (126, 20))
        orders[drifting_ids] *= np.exp(steps.cumsum(axis=0))
        split = design_test_split(orders.stack().rename("orders").reset_index(), max_imbalance=1)
        return drifting_ids.isin(split.test_locations).sum() / len(split.test_locations)

    assert np.mean([measure_drifting_share(seed) for seed in range(6)]) <= 1 / 5


def test_excluded_dates_and_days_from_the_start_on_are_ignored():
    options = {
        "exclude_dates": [MARKET.get_date(50), MARKET.get_date(51)],
        "start": MARKET.get_date(112),
    }
    contaminated = MARKET.apply_lift(SHARES.index[:9], 5, 50, 52).apply_lift(
        SHARES.index[::2], 2, 112
    )
    assert design_test_split(contaminated.to_daily(), **options) == design_test_split(**options)


def test_an_earlier_test_is_removed_from_the_history(split):
    treated = [geo.Treated(split.test_locations, MARKET.get_date(84), MARKET.get_date(111))]
    lifted = MARKET.apply_lift(split.test_locations, 0.5, 84, 112).to_daily()
    corrected, untreated = (
        design_test_split(lifted, treated=treated),
        design_test_split(treated=treated),
    )
    assert corrected.cells == untreated.cells
    assert corrected.mde == pytest.approx(untreated.mde)
    assert (
        geo.assess_split(lifted, replace(corrected, treated=(), calibration=None)).mde
        > 1.2 * corrected.mde
    )


def test_folds_hold_out_the_wait_before_the_start():
    split = design_test_split(start=MARKET.get_date(-1) + dt.timedelta(days=15))
    waits = {(fold.first_day - fold.holdout_start).days for fold in split.calibration.folds}
    assert waits == {14}


def test_revenue_in_any_unit_gives_the_same_design(split):
    in_cents = design_test_split(DAILY.assign(revenue=DAILY.orders * 4096), metric="revenue")
    assert in_cents.cells == split.cells
    assert in_cents.mde == pytest.approx(split.mde)


def test_alternatives_are_distinct_and_finer_regions_detect_more(split):
    designs = geo.explore_designs(DAILY, MARKET.locations, count=3, min_separation_km=0)
    best, *others = designs.splits
    assert best == split
    assert len({design.design_id for design in designs.splits}) == 3
    for other in others:
        common = set(other.test_locations) & set(best.test_locations)
        assert sum_shares(common) <= 0.7 * sum_shares(other.test_locations)
        assert other.calibration.folds != best.calibration.folds
        assert best.mde / 2 < other.mde < best.mde * 2  # each rests on about four test lengths
        assert geo.assess_split(DAILY, other).mde == pytest.approx(other.mde)
    assert len({round(split.mde, 6) for split in designs.splits}) == 3
    assert designs.k_scores[-1] == geo.KScore(split.k, split.mde)
    assert designs.k_scores[0].mde > split.mde


@pytest.mark.parametrize(
    ("constraint", "options"),
    [
        ("test_share", {"test_share": (0.1, 0.2), "force_test": SHARES.index[:8]}),
        ("test_share", {"test_share": (0.6, 0.7), "force_control": SHARES.index[:12]}),
        ("min_separation_km", {"min_separation_km": 2000}),
        ("max_targets_per_arm", {"max_targets_per_arm": 2, "test_share": (0.4, 0.5)}),
        ("force_test", {"force_test": SHARES.index}),
        ("budget", {"budget": 10, "cost_per_incremental_order": 5}),
    ],
)
def test_an_infeasible_design_names_the_constraint_and_a_feasible_value(constraint, options):
    with pytest.raises(geo.InfeasibleDesignError, match=constraint) as error:
        design_test_split(**options)
    assert error.value.constraint == constraint
    assert design_test_split(**options | {constraint: error.value.nearest}).mde > 0
    assert pickle.loads(pickle.dumps(error.value)).nearest == error.value.nearest


def test_the_nearest_share_is_what_the_forced_locations_hold():
    with pytest.raises(geo.InfeasibleDesignError) as error:
        design_test_split(test_share=(0.1, 0.2), force_test=SHARES.index[:8])
    assert error.value.nearest == (0.1, np.ceil(100 * SHARES[:8].sum()) / 100)


def test_a_tight_budget_gives_a_smaller_test_group(split):
    needed = geo.assess_split(DAILY, split, cost_per_incremental_order=5).budget_needed
    cheaper = design_test_split(budget=0.8 * needed, cost_per_incremental_order=5)
    assert sum_shares(cheaper.test_locations) < sum_shares(split.test_locations)
    assessed = geo.assess_split(DAILY, cheaper, cost_per_incremental_order=5)
    assert assessed.budget_needed <= 0.8 * needed


def test_a_short_history_is_a_caveat():
    assert design_test_split(MARKET.to_daily(49)).caveats[0].startswith("49 days")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"duration_days": 0}, "duration_days"),
        ({"test_share": (25, 30)}, "test_share"),
        ({"test_share": (0.4, 0.3)}, r"test_share=\[0.4, 0.3\]"),
        ({"budget": 100}, "budget=100 .*cost_per_incremental_order"),
        ({"force_test": ["p0001"], "force_control": ["p0001"]}, "p0001.*force_test, force_control"),
        ({"force_test": ["p0001"], "exclude": ["p0001"]}, "p0001.*exclude"),
        ({"force_test": ["Atlantis"]}, "force_test.*Atlantis"),
        ({"exclude": SHARES.index[1:]}, "2 usable locations.* 1"),
        ({"metric": "revenue"}, "daily .*revenue"),
        ({"daily": MARKET.to_daily(14)}, " 14 .* 21 "),
        ({"daily": MARKET.to_daily(126).query("date.dt.day_of_week < 2")}, "36 of 126 dates"),
        ({"locations": MARKET.locations.assign(latitude=91)}, "latitude of p0000"),
        ({"locations": pd.concat([MARKET.locations] * 2)}, "location_id p0000"),
    ],
)
def test_bad_input_is_rejected_by_name(arguments, message):
    with pytest.raises(DataError, match=message):
        design_test_split(**arguments)


def test_a_stored_multiplier_scales_the_standard_error(split):
    document = json.loads(dump_split(split))
    document["calibration"]["handicap"] = 1.5
    stored = geo.assess_split(DAILY, load_split(json.dumps(document)))
    assert stored.standard_error == pytest.approx(
        1.5 * geo.assess_split(DAILY, split).standard_error
    )


def test_the_stored_json_keys_are_those_of_the_first_release(split):
    calibration = json.loads(dump_split(split))["calibration"]
    assert list(calibration) == ["location_ids", "replays", "history_end", "handicap"]
    assert list(calibration["replays"][0]) == ["blind_from", "first_day", "last_day", "arms"]


@pytest.mark.parametrize("function", [geo.design_split, geo.explore_designs])
def test_every_option_is_a_keyword_with_the_default_of_the_settings(function):
    parameters = inspect.signature(function).parameters
    fields = geo.DesignOptions.model_fields
    assert parameters.keys() - fields.keys() <= {"daily", "locations", "segment_mix", "count"}
    for name in fields.keys() - {"exclusion_reasons"}:
        assert parameters[name].default == fields[name].default
    for name in fields.keys() - {"exclusion_reasons", "treated"}:
        assert Geo.model_fields[name].default == fields[name].default
