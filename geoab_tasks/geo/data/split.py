"""A split of a market into test cells and a control, and its stored JSON form."""

import datetime as dt
import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Self, get_args

import pandas as pd
from pydantic import ConfigDict, Field, TypeAdapter, with_config

from geoab_tasks.choices import Alternative, EstimatorName
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.formatting import format_list

# Arm numbers. Test cells count from 1, and a location in neither arm has a negative number.
CONTROL = 0
UNASSIGNED = -1

ALL_LOCATIONS = "*"

# An alias is the field's key in stored JSON, which is write-once.
_WITH_ALIASES = ConfigDict(serialize_by_alias=True, validate_by_name=True)


@dataclass(frozen=True)
class Treated:
    """Locations that an experiment treats from `start` to `end`, both included."""

    locations: tuple[str, ...]
    start: dt.date
    end: dt.date


@dataclass(frozen=True)
class Exclusion:
    """Days of one location that do not count, `start` and `end` included. "*" is every location."""

    location_id: str
    start: dt.date
    end: dt.date


@with_config(_WITH_ALIASES)
@dataclass(frozen=True)
class CrossValidationFold:
    """The arms that the search chose with the days `holdout_start` to `last_day` held out.

    Placebo tests run from `first_day`; the days before it mimic the wait until launch.
    """

    holdout_start: Annotated[dt.date, Field(alias="blind_from")]
    first_day: dt.date
    last_day: dt.date
    arms: tuple[int, ...]  # one arm number per entry of Calibration.location_ids


@with_config(_WITH_ALIASES)
@dataclass(frozen=True)
class Calibration:
    """The cross-validation of the search, which removes its selection bias from the error."""

    location_ids: tuple[str, ...]  # every location that the search could choose
    folds: Annotated[tuple[CrossValidationFold, ...], Field(alias="replays")]
    history_end: dt.date  # the last day in the search's history
    # Above 1 if design/budgets.py widened the design, and for alternatives of release 0.1.0.
    standard_error_multiplier: Annotated[float, Field(alias="handicap")] = 1.0


@dataclass(frozen=True)
class Split:
    """The locations of each test cell and of the control, and the parameters of the test."""

    cells: tuple[tuple[str, ...], ...]
    control_locations: tuple[str, ...]
    duration_days: int = 28
    alpha: float = 0.10
    power: float = 0.80
    metric: str = "orders"
    mde: float | None = None  # of the noisiest cell; None for a split chosen elsewhere
    min_separation_km: float = 0.0
    excluded: dict[str, str] = field(default_factory=dict, repr=False)  # location -> reason
    regions: dict[str, int] = field(default_factory=dict, repr=False)
    exclude_dates: tuple[dt.date, ...] = ()
    treated: tuple[Treated, ...] = ()
    caveats: tuple[str, ...] = ()
    calibration: Calibration | None = field(default=None, repr=False)
    # Fixed at launch; None takes it from the history before the test. See screening/revenue.py.
    revenue_cap: float | None = field(default=None, repr=False)
    alternative: Alternative = "two-sided"  # the direction of the effect that the test can show
    group_by: str | None = None  # the grouping whose members the design kept in one arm
    # Of the method `auto`, fixed at launch; if empty, the history before the test gives them.
    estimator_weights: dict[EstimatorName, float] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not (self.cells and all(self.cells) and self.control_locations):
            raise DataError("A split needs a location in every test cell and in the control.")
        counts = Counter(self.locations)
        if duplicates := [location_id for location_id, count in counts.items() if count > 1]:
            raise DataError(
                f"These locations are in more than one arm or cell: {format_list(duplicates)}."
            )
        if not (0 < self.alpha < 1 and 0.5 <= self.power < 1 and self.duration_days >= 1):
            raise DataError(
                f"A split requires 0 < alpha < 1, 0.5 <= power < 1 and duration_days >= 1; got "
                f"alpha={self.alpha}, power={self.power}, duration_days={self.duration_days}."
            )
        if self.alternative not in get_args(Alternative):
            raise DataError(
                describe_unknown_name("alternative", str(self.alternative), get_args(Alternative))
            )
        if self.confidence_level <= 0:
            raise DataError(f"A one-sided test requires alpha < 0.5; got alpha={self.alpha}.")

    @classmethod
    def from_locations(
        cls,
        *,
        test: Iterable[Any],
        control: Iterable[Any],
        duration_days: int = 28,
        alpha: float = 0.10,
        power: float = 0.80,
        metric: str = "orders",
        alternative: Alternative = "two-sided",
    ) -> Self:
        """Build a split that was chosen outside geoab.

        `test` holds location ids, or one list of ids per cell. Ids are converted to text.
        Raises DataError if an arm is empty or a location is in two arms.
        """
        if isinstance(test, str) or isinstance(control, str):
            raise DataError("test and control are lists of location ids, not one string.")
        test = list(test)
        has_cells = all(pd.api.types.is_list_like(item) for item in test)
        cells = tuple(map(_normalize_ids, test if has_cells else [test]))
        control_ids = _normalize_ids(control)
        return cls(cells, control_ids, duration_days, alpha, power, metric, alternative=alternative)

    @property
    def confidence_level(self) -> float:
        """Of every interval. It leaves `alpha` beyond each bound if the test is one-sided."""
        return 1 - self.alpha * (1 if self.alternative == "two-sided" else 2)

    @property
    def metric_cap(self) -> float | None:
        """The frozen cap on one order's amount, if it applies to `metric`."""
        return self.revenue_cap if self.metric == "revenue" else None

    @property
    def test_locations(self) -> tuple[str, ...]:
        """The locations of all cells."""
        return tuple(sorted(location_id for cell in self.cells for location_id in cell))

    @property
    def locations(self) -> tuple[str, ...]:
        """The locations of both arms."""
        return tuple(sorted(self.test_locations + self.control_locations))

    @property
    def searched_locations(self) -> tuple[str, ...]:
        """The locations of both arms, and any others that the cross-validation folds use."""
        return self.locations + (self.calibration.location_ids if self.calibration else ())

    @property
    def k(self) -> int:
        """The number of regions that the arms were drawn from."""
        return len(set(self.regions.values())) or len(self.locations)

    @property
    def design_id(self) -> str:
        """A hash of the arms, duration_days, metric, alpha, power, alternative and group_by."""
        arms = [sorted(arm) for arm in (*self.cells, self.control_locations)]
        plan = [int(self.duration_days), self.metric, self.alpha, self.power]
        if self.alternative != "two-sided":
            plan.append(self.alternative)
        if self.group_by:
            plan.append(f"by {self.group_by}")
        return hashlib.sha256(json.dumps([arms, plan]).encode()).hexdigest()[:12]

    def to_frame(self) -> pd.DataFrame:
        """One row per location: location_id, region_id, arm, cell, reason."""
        rows: list[tuple[str, str, int | None, str | None]] = [
            (location_id, "test", number, None)
            for number, cell in enumerate(self.cells, 1)
            for location_id in cell
        ]
        rows += [(location_id, "control", None, None) for location_id in self.control_locations]
        rows += [
            (location_id, "excluded", None, reason) for location_id, reason in self.excluded.items()
        ]
        frame = pd.DataFrame(rows, columns=["location_id", "arm", "cell", "reason"])
        frame.insert(1, "region_id", frame["location_id"].map(self.regions))
        frame = frame.astype({"region_id": "Int64", "cell": "Int64"})
        return frame.sort_values("location_id", ignore_index=True)


_SPLIT_ADAPTER = TypeAdapter(Split)


def dump_split(split: Split) -> str:
    """Serialize for the `split` columns of geoab.geo_designs and geoab.experiments."""
    return _SPLIT_ADAPTER.dump_json(split).decode()


def load_split(json_text: str) -> Split:
    return _SPLIT_ADAPTER.validate_json(json_text)


def _normalize_ids(location_ids: Iterable[Any]) -> tuple[str, ...]:
    return tuple(sorted(set(map(str, location_ids))))
