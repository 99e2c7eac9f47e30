import datetime as dt
import json

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.segments import Model
from geoab_tasks.simulation.customers import AS_OF
from tests.segments.support import get_segment_ids

# Every key of `segment_models.model` as release 0.1.0 wrote it. Stored models depend on them.
STORED_MODEL = {
    "as_of": "2026-03-02",
    "rules": {
        "history_days": 365,
        "min_bookings": 2,
        "refunds": "ignore",
        "zero_amounts": "ignore",
        "guest_ids": ["guest"],
        "rare_share": 0.1,
        "dominant_share": 0.9,
        "max_correlation": 0.8,
    },
    "categories": [{"column": "tier", "levels": ["a"], "treatment": "1 level"}],
    "space": {
        "blocks": [
            {
                "subject": "tier",
                "axes": [
                    {
                        "feature": {
                            "kind": "share",
                            "column": "tier",
                            "level": "(other)",
                            "counts": ["tier=a"],
                            "is_rest": True,
                        },
                        "adjustment": {"bookings": [2.0], "usual": [0.5], "prior_bookings": 0.25},
                        "curve": {
                            "family": "SN",
                            "location": 0.0,
                            "scale": 1.0,
                            "gamma": 0.0,
                            "delta": 1.0,
                            "low": -1.0,
                            "high": 1.0,
                            "tail_slopes": [1.0, 1.0],
                        },
                        "mean": 0.0,
                        "deviation": 0.5,
                        "weight": 1.0,
                    }
                ],
                "mixing": [[1.0]],
            }
        ],
        "left_out": {"recency": "the same for every customer"},
    },
    "segments": [
        {"segment_id": 3, "name": "Tier a", "center": [-1.0]},
        {"segment_id": 5, "name": "Other tiers", "center": [1.0]},
    ],
    "last_id": 6,
    "baseline": {"tier=(other)": [0.5, 0.4]},
}


def test_stored_json_keys_are_read_and_written():
    model = Model.from_json(json.dumps(STORED_MODEL))
    assert json.loads(model.to_json()) == STORED_MODEL
    bookings = pd.DataFrame({"user_id": [*"xxyy"], "tier": [*"aabc"], "amount": 1})
    assignments = model.assign(bookings.assign(booked_at="2026-03-01"), as_of=AS_OF)
    assert assignments.to_numpy().tolist() == [["x", 3], ["y", 5]]


def test_from_json_names_a_missing_key():
    document = {key: value for key, value in STORED_MODEL.items() if key != "space"}
    with pytest.raises(DataError, match=r"\bspace\b"):
        Model.from_json(json.dumps(document))


def test_a_deserialized_model_assigns_known_and_new_customers(fitted):
    bookings, result = fitted.bookings, fitted.result
    # Postgres's jsonb reorders keys.
    model = Model.from_json(json.dumps(json.loads(result.model.to_json()), sort_keys=True))
    assert model == result.model
    pd.testing.assert_frame_equal(model.assign(bookings, as_of=AS_OF), result.assignments)

    copied_bookings = bookings[bookings["user_id"] == "u7"].assign(user_id="new")
    expected = [["new", get_segment_ids(result)["u7"]]]
    assert model.assign(copied_bookings, as_of=AS_OF).to_numpy().tolist() == expected
    outlier_bookings = copied_bookings.assign(amount=1e9, cuisine="unseen level")
    assert len(model.assign(outlier_bookings, as_of=AS_OF + dt.timedelta(days=300))) == 1
    assert model.assign(copied_bookings.head(0), as_of=AS_OF).empty
