from dataclasses import dataclass

import pandas as pd
import pytest

from geoab_tasks.segments import Segmentation
from tests.segments.support import (
    RUN_DATES,
    fit_with_defaults,
    load_bookings,
    publish_run,
    simulate_market,
)


@dataclass(frozen=True)
class FittedMarket:
    bookings: pd.DataFrame
    true_labels: pd.Series
    result: Segmentation


@pytest.fixture(scope="session")
def fitted():
    """A market with four planted segments, and its segmentation."""
    bookings, true_labels = simulate_market(4, seed=0)
    return FittedMarket(bookings, true_labels, fit_with_defaults(bookings))


@pytest.fixture(scope="session")
def sequential_store(create_store):
    """A store in which RUN_DATES were published one at a time, in order."""
    store = load_bookings(create_store())
    for as_of in RUN_DATES:
        publish_run(store, as_of)
    return store
