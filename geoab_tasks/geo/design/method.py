"""The stages of a design. Each is a task of the geo DAG, and `run` calls them in that order."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from geoab_tasks.geo.data.arrays import SerializableInts
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.inputs import DesignInputs
from geoab_tasks.geo.design.objective import ObjectiveName
from geoab_tasks.geo.design.regions import Regions


@dataclass(frozen=True, eq=False)
class Clustering:
    labels: SerializableInts  # (usable locations,), in order of location id
    sse_km2: float | None = None  # the sum of squared distances to the centroids, from k-means


Clusterings = dict[int, Clustering]  # by K


@dataclass(frozen=True)
class KChoice:
    """The number of clusters, with the parameters that the search chooses jointly with it."""

    k: int
    separation_km: float = 0.0
    objective: ObjectiveName = "min_mde"
    test_share: tuple[float, float] | None = None  # bounds that replace the option's
    min_mde: float = 0.0  # that of the next costlier candidate for a budget


@dataclass(frozen=True)
class KScore:
    """The MDE of the best split of `k` regions; None if no split meets the constraints."""

    k: int
    mde: float | None


@dataclass(frozen=True)
class Designs:
    splits: tuple[Split, ...]  # the recommended one first
    k_scores: tuple[KScore, ...]


class DesignMethod(ABC):
    inputs: DesignInputs

    @abstractmethod
    def cluster(self) -> Clusterings:
        """Cluster the usable locations for each candidate K."""

    @abstractmethod
    def choose_k(self, clusterings: Clusterings) -> KChoice:
        """Select one of the clusterings."""

    @abstractmethod
    def group_regions(self, clusterings: Clusterings, choice: KChoice) -> Regions:
        """Turn the chosen clusters into regions, each of which joins an arm as a whole."""

    @abstractmethod
    def assign_arms(self, choice: KChoice, regions: Regions) -> tuple[Split, ...]:
        """Return the recommended split, then any alternatives, without `mde` or `calibration`."""

    @abstractmethod
    def calibrate(
        self, clusterings: Clusterings, choice: KChoice, regions: Regions, splits: tuple[Split, ...]
    ) -> Designs:
        """Estimate each split's MDE, allowing for how the split was selected."""

    def run(self) -> Designs:
        clusterings = self.cluster()
        choice = self.choose_k(clusterings)
        regions = self.group_regions(clusterings, choice)
        splits = self.assign_arms(choice, regions)
        return self.calibrate(clusterings, choice, regions, splits)
