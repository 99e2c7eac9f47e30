"""A fixed policy: classifies a visitor, and samples a page from that cluster's distribution."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import pandas as pd
from pydantic import Field, TypeAdapter

from geoab_tasks.site.visitors.encoding import FeatureEncoder
from geoab_tasks.site.visitors.partitioning import ClusterClassifier


class PageAssignment(NamedTuple):
    cluster_id: int
    variant_id: str
    page: dict[str, str]  # slot to value
    probability: float  # of this page, given the cluster


@dataclass(frozen=True)
class Policy:
    """The result of `Optimizer.policy()`. It does not change when the optimizer learns."""

    encoder: FeatureEncoder
    classifier: Annotated[ClusterClassifier, Field(alias="borders")]
    variants: tuple[PageAssignment, ...]  # The probabilities sum to 1 within each cluster.

    def predict_cluster(self, features: Mapping[str, object]) -> int:
        """Return one visitor's cluster id. Any feature may be absent or of any type."""
        return int(self.classifier.predict(self.encoder.encode_visitor(features)))

    def assign(self, features: Mapping[str, object], draw: float) -> PageAssignment:
        """Select one visitor's page by inverse-CDF sampling. `draw` is uniform in [0, 1)."""
        variants, cumulative_probabilities = self._distributions[self.predict_cluster(features)]
        return variants[bisect_right(cumulative_probabilities, draw)]

    def to_frame(self) -> pd.DataFrame:
        """Return `variants` with the columns cluster_id, variant_id, page and probability."""
        return pd.DataFrame(self.variants)

    def to_dict(self) -> dict[str, Any]:
        """Return the policy as JSON-compatible data."""
        return dict(_POLICY_ADAPTER.dump_python(self, mode="json", by_alias=True))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Policy":
        """Restore the result of `to_dict`. Raise pydantic's ValidationError if it is malformed."""
        return _POLICY_ADAPTER.validate_python(data)

    @cached_property
    def _distributions(self) -> dict[int, tuple[list[PageAssignment], list[float]]]:
        """By cluster id: the variants, and the cumulative probabilities of all but the last."""
        distributions = {}
        for cluster_id in {variant.cluster_id for variant in self.variants}:
            variants = [variant for variant in self.variants if variant.cluster_id == cluster_id]
            probabilities = (variant.probability for variant in variants[:-1])
            distributions[cluster_id] = variants, list(accumulate(probabilities))
        return distributions


_POLICY_ADAPTER = TypeAdapter(Policy)
