"""A fitted segmentation as serializable data, sufficient to assign any customer to a segment."""

import datetime as dt
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter, ValidationError

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.clustering.sweep import assign_clusters
from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.errors import DataError, describe_validation_errors
from geoab_tasks.formatting import format_list
from geoab_tasks.segments.features.categories import Category
from geoab_tasks.segments.features.transformer import FeatureTransformer
from geoab_tasks.segments.serialization import with_stored_keys


@dataclass(frozen=True)
class Segment:
    segment_id: int
    name: str
    center: tuple[float, ...]  # in the coordinates of the model's transformer


@with_stored_keys
@dataclass(frozen=True)
class SegmentModel:
    """The content of `segment_models.model`. Field aliases are its stored JSON keys."""

    as_of: dt.date
    rules: FeatureRules
    categories: tuple[Category, ...]
    transformer: Annotated[FeatureTransformer, Field(alias="space")]
    segments: tuple[Segment, ...]  # sorted by id
    last_id: int  # the highest id of this model and of the references that it descends from
    # By feature name, the mean and standard deviation in the training sample.
    feature_moments: Annotated[dict[str, tuple[float, float]], Field(alias="baseline")]

    @property
    def k(self) -> int:
        return len(self.segments)

    @property
    def segment_ids(self) -> list[int]:
        return [segment.segment_id for segment in self.segments]

    @property
    def centers(self) -> Floats:
        """Shape (k, dimensions), in the order of `segments`."""
        return np.array([segment.center for segment in self.segments])

    @property
    def signature(self) -> str:
        return compute_signature(self.rules, (category.column for category in self.categories))

    def assign_counts(self, counts: pd.DataFrame) -> pd.DataFrame:
        """Return user_id and segment_id for each row of `counts`, which must all be eligible."""
        labels = assign_clusters(self.transformer.transform(counts), self.centers)
        return counts[["user_id"]].assign(segment_id=np.array(self.segment_ids)[labels])

    def to_json(self) -> str:
        return TypeAdapter(type(self)).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Parse the output of `to_json`. Raise DataError if `text` is not a valid model."""
        try:
            return TypeAdapter(cls).validate_json(text)
        except ValidationError as error:
            descriptions = format_list(describe_validation_errors(error), keep_order=True)
            raise DataError(f"text is not a valid segment model: {descriptions}") from None


def compute_signature(rules: FeatureRules, category_names: Iterable[str]) -> str:
    """Hash the feature definitions. Only models with equal signatures can share segment ids."""
    definition = json.dumps([rules.model_dump(), sorted(category_names)], sort_keys=True)
    return hashlib.sha256(definition.encode()).hexdigest()[:12]
