"""The validated options of one design."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import ValidationError, model_validator

from geoab_tasks.config.design import DesignSettings
from geoab_tasks.errors import DataError, describe_validation_errors
from geoab_tasks.geo.data.split import Split, Treated
from geoab_tasks.geo.design.volumes import IncrementalCost, build_incremental_cost

DEFAULT_EXCLUSION_REASON = "excluded on request"


class DesignOptions(DesignSettings):
    """The settings, with what the DAG takes from launched experiments."""

    treated: tuple[Treated, ...] = ()
    """Locations and dates of other experiments."""
    exclusion_reasons: dict[str, str] = {}  # noqa: RUF012 (pydantic copies the default)
    """By location id; filled in when `exclude` is given as a mapping."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Validate the entries of `arguments` that are fields. Raise DataError for invalid ones."""
        try:
            return cls(**{name: arguments[name] for name in cls.model_fields if name in arguments})
        except ValidationError as error:
            descriptions = "; ".join(describe_validation_errors(error))
            raise DataError(f"Invalid design options. {descriptions}.") from None

    @property
    def reasons_by_excluded_id(self) -> dict[str, str]:
        return dict.fromkeys(self.exclude, DEFAULT_EXCLUSION_REASON) | self.exclusion_reasons

    @property
    def incremental_cost(self) -> IncrementalCost | None:
        return build_incremental_cost(
            self.metric, self.cost_per_incremental_order, self.cost_per_incremental_unit
        )

    def build_split(
        self,
        *,
        cells: tuple[tuple[str, ...], ...],
        control_locations: tuple[str, ...],
        min_separation_km: float,
        excluded: dict[str, str],
        regions: dict[str, int],
        caveats: tuple[str, ...] = (),
    ) -> Split:
        """Return a split of these locations, with the test parameters of these options."""
        return Split(
            cells=cells,
            control_locations=control_locations,
            duration_days=self.duration_days,
            alpha=self.alpha,
            power=self.power,
            metric=self.metric,
            min_separation_km=min_separation_km,
            excluded=dict(sorted(excluded.items())),
            regions=regions,
            exclude_dates=tuple(sorted(set(self.exclude_dates))),
            treated=self.treated,
            caveats=caveats,
            alternative=self.alternative,
            group_by=self.group_by,
        )

    @model_validator(mode="before")
    @classmethod
    def _extract_exclusion_reasons(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(reasons := values.get("exclude"), Mapping):
            return values | {"exclude": tuple(reasons), "exclusion_reasons": reasons}
        return values
