import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.simulation.decision_scoring import iterate_log_scores, iterate_shop_scores
from geoab_tasks.simulation.log_replay import read_visit_log
from geoab_tasks.simulation.visitors import ShopSimulator
from geoab_tasks.site.bandit.decisions import SlotPosterior

ERROR_COLUMNS = ["is_false_drop", "is_false_keep", "is_miss", "is_cluster_miss"]


def make_posterior(log_rates, std, seed=0):
    """Return independent normal posteriors around `log_rates`, (clusters, values)."""
    cluster_count, size = np.shape(log_rates)
    noise = np.random.default_rng(seed).normal(0, std, (500, cluster_count, size))
    shares = np.full(cluster_count, 1 / cluster_count)
    return SlotPosterior(log_rates + np.vstack([noise, -noise]), shares, size - 1)


def test_value_that_is_best_for_one_group_is_kept_despite_an_overall_loss():
    shop = ShopSimulator((3,))
    shop.rates[:] = [[0.15, 0.06, 0.05], [0.15, 0.06, 0.05], [0.1, 0.2, 0.03]]
    looks = list(iterate_shop_scores(shop, [8_000] * 3))
    assert not pd.concat(looks)[ERROR_COLUMNS].any(axis=None)
    assert looks[-1]["decision"].tolist() == ["keep", "keep", "drop"]
    assert looks[-1]["effect_high"][1] < 0


def test_equal_values_are_not_kept_under_rising_demand():
    looks = pd.concat(iterate_shop_scores(ShopSimulator((4, 3)), [4_000] * 6, growth=1.05))
    assert set(looks["decision"]) == {"open"}


def test_decisions_agree_with_the_full_hillstrom_log(shared_data):
    variants = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]
    looks = list(iterate_log_scores(read_visit_log(shared_data, "hillstrom"), variants, 3))
    assert not pd.concat(looks)[ERROR_COLUMNS].any(axis=None)
    assert looks[-1].query("decision == 'keep'")["value"].iloc[0] == "Mens E-Mail"


def test_value_without_visits_has_no_effect_and_is_not_dropped():
    optimizer, values = site.Optimizer({"headline": ["a", "b", "c"]}), np.tile(["a", "b"], 2_000)
    assert set(optimizer.findings().decisions["decision"]) == {"open"}
    converted = np.random.default_rng(0).random(4_000) < np.where(values == "b", 0.5, 0.05)
    optimizer.learn(pd.DataFrame(index=range(4_000)), pd.DataFrame({"headline": values}), converted)
    decisions = optimizer.findings().decisions
    assert decisions["decision"].tolist() == ["drop", "keep", "open"]
    assert decisions["effect_low"][1] < 9 < decisions["effect_high"][1]
    assert decisions.loc[2, ["effect", "visits_needed"]].isna().all()


@pytest.mark.parametrize(
    ("log_rates", "expected"),
    [([0, 0], ["keep", "drop"]), ([0, 0.3, 0.3, 0.2], ["drop", "keep", "keep", "drop"])],
)
def test_ties_are_decided_with_enough_data(log_rates, expected):
    assert make_posterior([log_rates], 0.001).decide(pages_differ=True).tolist() == expected


def test_no_cluster_loses_its_leading_value():
    rng = np.random.default_rng(0)
    for seed in range(20):
        log_rates = rng.normal(0, 0.3, (rng.integers(1, 5), rng.integers(2, 9)))
        log_rates[:, 0] -= 0.03 * (log_rates.argmax(axis=1) > 0)  # beyond MIN_GAIN
        decisions = make_posterior(log_rates, rng.uniform(0.001, 0.3), seed).decide(
            pages_differ=True
        )
        assert "drop" not in decisions[log_rates.argmax(axis=1)]


def test_forecast_is_the_median_of_simulated_futures_and_grows_as_the_share_falls():
    rng, std, log_rates = np.random.default_rng(0), 0.1, np.array([[0, -0.15]])
    posterior, visits = make_posterior(log_rates, std), np.array([[9_000, 1_000]])

    def forecast(share):
        return posterior.forecast_multiples(visits, np.array([[1 - share, share]]) * 200)[1]

    multiple, decisions = forecast(0.5), []
    for truth in rng.normal(log_rates, std, (100, 1, 2)):
        observed = rng.normal(truth, std / np.sqrt(multiple))
        mean = (log_rates + multiple * observed) / (1 + multiple)
        decisions.append(
            make_posterior(mean, std / np.sqrt(1 + multiple)).decide(pages_differ=True)
        )
    assert np.mean(np.array(decisions)[:, 1] != "open") == pytest.approx(0.55, abs=0.2)
    assert forecast(0.05) > 3 * multiple
    assert forecast(0) == np.inf
