"""The demo shop's slots, and its traffic as rows of geoab.site_visits."""

import datetime as dt
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from geoab_tasks.simulation.visitors import VisitorGroup, sample_groups, sample_hours
from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.bandit.layout import SiteLayout, Slot
from geoab_tasks.site.serving.assignment import ServingPolicy

_SHOP_PATH = "/sites/fi/shop"
_DISCOUNT, _HANDMADE = "15% off your first pair", "Knitted in Finland, to last ten winters"
_FREE, _EVENING = "Buy now, delivered free", f"{_SHOP_PATH}/evening.svg"
LAYOUT = SiteLayout(
    url=f"http://127.0.0.1:8100{_SHOP_PATH}/",
    slots=(
        Slot(name="Headline", kind="text", selector="#headline", values=(_DISCOUNT, _HANDMADE)),
        Slot(name="Button", kind="text", selector="#buy", values=(_FREE,)),
        Slot(name="Picture", kind="image", selector="#picture", values=(_EVENING,)),
        Slot(name="Products", kind="order", selector="#products", values=("3, 1, 2",)),
        Slot(name="Newsletter", kind="visibility", selector="#newsletter", values=("hidden",)),
    ),
)
_CATEGORICAL_FEATURES = ("device", "referrer", "campaign", "visitor")
# The probability that a category comes from a random group, so no feature identifies the group.
_CATEGORY_NOISE = 0.1
_MEAN_CONVERSION_DELAY_MINUTES = 25
_PRICES = (18, 24, 26)  # of a pair of socks, in euros
_MEAN_PAIR_COUNT = 1.6
_DISCOUNT_SHARE = 0.15  # of the first pair's price, on a page with _DISCOUNT


@dataclass(frozen=True)
class _DemoGroup(VisitorGroup):
    categories: tuple[str, ...]  # the typical value of each of _CATEGORICAL_FEATURES
    base_rate: float  # the conversion rate on the original page
    rate_multipliers: dict[str, float]  # by slot value

    def compute_rate(self, page: dict[str, str]) -> float:
        multipliers = (self.rate_multipliers.get(value, 1.0) for value in page.values())
        return math.prod(multipliers, start=self.base_rate)


_GROUPS = (
    _DemoGroup(
        share=0.45,
        mean_hour=20,
        categories=("mobile", "social.example", "autumn-sale", "new"),
        base_rate=0.04,
        rate_multipliers={
            _DISCOUNT: 1.6,
            _HANDMADE: 0.8,
            _FREE: 1.2,
            _EVENING: 1.15,
            "hidden": 1.25,
        },
    ),
    _DemoGroup(
        share=0.33,
        mean_hour=12,
        categories=("desktop", "search.example", "none", "new"),
        base_rate=0.05,
        rate_multipliers={
            _DISCOUNT: 0.8,
            _HANDMADE: 1.5,
            _FREE: 1.2,
            _EVENING: 0.8,
            "hidden": 1.15,
        },
    ),
    _DemoGroup(
        share=0.22,
        mean_hour=17,
        categories=("tablet", "direct", "none", "returning"),
        base_rate=0.08,
        rate_multipliers={_DISCOUNT: 0.65, _HANDMADE: 0.8, _FREE: 1.2, "3, 1, 2": 1.4},
    ),
)


def simulate_visits(
    policy: ServingPolicy, start: dt.datetime, *, days: int, per_day: int, seed: int = 0
) -> pd.DataFrame:
    """Simulate `days * per_day` visits from `start`, a local midnight, served by `policy`.

    Return the rows that `geoab serve` would write to geoab.site_visits, without `market`.
    """
    rng = np.random.default_rng([seed, start.toordinal()])
    visit_count = days * per_day
    groups = sample_groups(_GROUPS, visit_count, rng)
    hours = sample_hours(_GROUPS, groups, rng, std=2.5) % 24
    features = _sample_features(groups, hours, rng)
    visits = pd.DataFrame(
        policy.assign_page(
            f"v{start:%m%d}-{index}",
            features[index],
            holdout_draw=holdout_draw,
            page_draw=page_draw,
        )
        for index, (holdout_draw, page_draw) in enumerate(rng.random((visit_count, 2)).tolist())
    )
    rates = [
        _GROUPS[group].compute_rate(page)
        for group, page in zip(groups, visits["page"], strict=True)
    ]
    minutes = 60 * (24 * rng.integers(days, size=visit_count) + hours)
    delays = rng.exponential(_MEAN_CONVERSION_DELAY_MINUTES, visit_count)
    is_converted = rng.random(visit_count) < rates
    return visits.assign(
        features=_serialize_objects(features),
        page=_serialize_objects(visits["page"]),
        visited_at=_add_minutes(start, minutes),
        converted_at=_add_minutes(start, minutes + delays).where(is_converted),
        amount=np.where(is_converted, _sample_amounts(visits["page"], rng), np.nan),
    )


def _sample_amounts(pages: pd.Series, rng: np.random.Generator) -> Floats:
    has_discount = np.array([_DISCOUNT in page.values() for page in pages])
    pair_counts = rng.geometric(1 / _MEAN_PAIR_COUNT, len(pages))
    prices = rng.choice(_PRICES, len(pages))
    return np.asarray(prices * (pair_counts - _DISCOUNT_SHARE * has_discount)).round(2)


def _sample_features(groups: Ints, hours: Floats, rng: np.random.Generator) -> list[dict[str, Any]]:
    columns: dict[str, Any] = {"hour": hours.astype(int)}
    for index, name in enumerate(_CATEGORICAL_FEATURES):
        is_noise = rng.random(len(groups)) < _CATEGORY_NOISE
        source_groups = np.where(is_noise, rng.integers(len(_GROUPS), size=len(groups)), groups)
        columns[name] = np.array([group.categories[index] for group in _GROUPS])[source_groups]
    columns["language"] = np.where(rng.random(len(groups)) < 0.93, "fi", "en")
    return list(pd.DataFrame(columns).to_dict("records"))


def _add_minutes(start: dt.datetime, minutes: Floats) -> pd.DatetimeIndex:
    return start + pd.to_timedelta((60 * minutes).astype(int), unit="s")


def _serialize_objects(objects: Iterable[object]) -> list[str]:
    return [to_json(item).decode() for item in objects]
