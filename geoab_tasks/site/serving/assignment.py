"""Assigns a page to a new visitor: the original in the holdout, else a draw from the policy."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from geoab_tasks.site.bandit.layout import ORIGINAL, SiteLayout
from geoab_tasks.site.bandit.pages import variant_id
from geoab_tasks.site.bandit.policy import PageAssignment, Policy


@dataclass(frozen=True)
class ServingPolicy:
    """A site's current layout, policy and holdout share."""

    layout: SiteLayout
    layout_version: int
    policy: Policy
    policy_as_of: dt.datetime | None  # None before the first run
    holdout_share: float

    def assign_page(
        self, user_id: str, features: Mapping[str, object], *, holdout_draw: float, page_draw: float
    ) -> dict[str, Any]:
        """Return a row of geoab.site_visits without its market and timestamps.

        `holdout_draw` and `page_draw` are uniform in [0, 1).
        """
        is_holdout = holdout_draw < self.holdout_share
        if is_holdout:
            cluster_id = self.policy.predict_cluster(features)
            assignment = PageAssignment(cluster_id, *self._original_variant, probability=1.0)
        else:
            assignment = self.policy.assign(features, page_draw)
        return {
            "user_id": user_id,
            "features": features,
            "is_holdout": is_holdout,
            "holdout_share": self.holdout_share,
            "cluster_id": assignment.cluster_id,
            "variant_id": assignment.variant_id,
            "page": assignment.page,
            "probability": assignment.probability,
            "policy_as_of": self.policy_as_of,
            "layout_version": self.layout_version,
        }

    def list_slots(self, page: Mapping[str, str]) -> list[dict[str, Any]]:
        """Return what the snippet needs to check each slot of `page`, whichever value it has."""
        return [slot for slot in self._slot_descriptions if slot["name"] in page]

    @cached_property
    def _slot_descriptions(self) -> list[dict[str, Any]]:
        return [
            {
                "name": slot.name,
                "kind": slot.kind,
                "selector": slot.selector,
                "orders": slot.values if slot.kind == "order" else (),
            }
            for slot in self.layout.slots
        ]

    @cached_property
    def _original_variant(self) -> tuple[str, dict[str, str]]:
        page = dict.fromkeys(self.layout.choices, ORIGINAL)
        return variant_id(page), page
