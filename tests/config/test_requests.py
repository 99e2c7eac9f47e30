"""The validation that the CLI, a DAG run's conf and the plan form share."""

import datetime as dt

import pytest

from geoab_tasks.config.requests import (
    InvalidRequestError,
    PlanRequest,
    WhatIfRequest,
    replace_field_names,
)
from tests.support import make_market

NOW = dt.datetime(2026, 3, 2, 12, tzinfo=dt.UTC)


def resolve_request(model, options, **settings):
    return model.from_options(options).resolve(make_market(**settings), NOW)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (PlanRequest, {"durations_days": [0]}, "durations_days: 0 should be greater than or equal"),
        (PlanRequest, {"durations_days": [2.5]}, "durations_days: 2.5 should be a valid integer"),
        (PlanRequest, {"test_shares": [20]}, "test_shares: .* below 100%, not 2000%"),
        (PlanRequest, {"budgets": [100]}, "budgets: .* Give assumed_return"),
        (PlanRequest, {"budget": 100}, "unknown key 'budget'. Did you mean 'budgets'"),
        (PlanRequest, {"metric": "revenu"}, "metric: .* Did you mean 'revenue'"),
        (PlanRequest, {"return_metric": "orders"}, "return_metric: unknown amount of money"),
        (PlanRequest, {"start": "2026-03-01"}, "start: .* Use 2026-03-02 or later"),
        (PlanRequest, {"start": "9999-12-31"}, "start: 9999-12-31 is over 730 days after"),
        (PlanRequest, {"as_of": "2999-01-01"}, "in the future"),
        (PlanRequest, {"as_of": "0001-01-01"}, "year from 1900 to 9998"),
        (PlanRequest, {"as_of": "9999-12-31"}, "year from 1900 to 9998"),
        (PlanRequest, {"force_test": ["a"], "exclude": ["a"]}, "exclude: .* a has several"),
        (WhatIfRequest, {"duration_days": 0}, "duration_days: 0 should be greater"),
        (WhatIfRequest, {"duration_days": True}, "duration_days: True should be a valid integer"),
        (WhatIfRequest, {"test_share": [0.4, 0.2]}, r"must be \[minimum, maximum\]"),
        (WhatIfRequest, {"test_share": [0.4]}, r"test_share: .* \[minimum, maximum\]"),
        (WhatIfRequest, {"budget": 100}, "requires cost_per_incremental_order"),
    ],
)
def test_invalid_request_names_its_field(model, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        resolve_request(model, options)


def test_requested_roles_add_to_the_configured_ones_and_take_precedence():
    configured = {"force_test": ["a", "b"], "exclude": ["c", "d"]}
    options = {"force_control": ["b", 7], "force_test": ["c"]}
    geo = resolve_request(PlanRequest, options, geo=configured)[0].geo
    assert (geo.force_test, geo.force_control, geo.exclude) == (("a", "c"), ("7", "b"), ("d",))


def test_absent_options_take_the_configured_values():
    settings = {"duration_days": 35, "test_share": [0.1, 0.2], "alternative": "less", "cells": 2}
    for model in PlanRequest, WhatIfRequest:
        assert resolve_request(model, {}, geo=settings)[0] == make_market(geo=settings)


def test_default_as_of_is_capped_by_latest_as_of():
    _, window = resolve_request(PlanRequest, {}, latest_as_of={"geo": "2026-01-05"})
    assert window.date == dt.date(2026, 1, 5)


def test_a_cost_per_unit_does_not_apply_to_another_metric():
    settings = {"cost_per_incremental_unit": 20, "budget": 5000}
    geo = resolve_request(PlanRequest, {"metric": "revenue"}, geo=settings)[0].geo
    assert (geo.cost_per_incremental_unit, geo.budget) == (None, None)
    assert resolve_request(PlanRequest, {"metric": "orders"}, geo=settings)[0].geo.budget == 5000


def test_break_even_return_defaults_to_the_inverse_margin():
    market = make_market(readout={"margin": 0.4})
    assert PlanRequest().build_scenarios(market).break_even_return == 2.5
    assert PlanRequest(break_even_return=2).build_scenarios(market).break_even_return == 2
    assert PlanRequest().build_scenarios(make_market()).break_even_return == 1


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("so duration_days=10 must be whole weeks", "so --days 10 must be whole weeks"),
        ("so geo.start=2026-03-03 must be", "so --start 2026-03-03 must be"),
        ("meets test_share = (0.15, 0.25).", "meets --test-share 15% to 25%."),
        ("start: too early.\nbudgets has 13 values", "--start: too early.\n--budget has 13 values"),
        ("the start has passed: see geo.start: x", "the start has passed: see geo.start: x"),
        ("no location has the id 'test_share'", "no location has the id 'test_share'"),
    ],
)
def test_python_names_are_replaced_with_labels(message, expected):
    labels = {
        "durations_days": "--days",
        "test_shares": "--test-share",
        "budgets": "--budget",
        "start": "--start",
    }
    assert replace_field_names(message, labels) == expected
