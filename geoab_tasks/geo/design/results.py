"""The results of one run of the geo DAG, and the frames that its tables and report share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geoab_tasks.config.design import DesignMethodName
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.locations import index_groups
from geoab_tasks.geo.data.panel import Panel, build_panel
from geoab_tasks.geo.data.periods import count_rows, infer_period_days
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.data.timeline import YEAR_DAYS
from geoab_tasks.geo.design.assessment import QUARTER_DAYS, Assessment
from geoab_tasks.geo.design.method import KScore
from geoab_tasks.geo.design.zalando.method import KMeansSummary
from geoab_tasks.geo.design.zalando.regions import get_region_names

METHOD_TITLES: dict[DesignMethodName, str] = {
    "search": "The search",
    "zalando": "The Zalando method",
}


@dataclass(frozen=True)
class AssessedDesign:
    method: DesignMethodName
    split: Split
    assessment: Assessment


@dataclass(frozen=True, eq=False)
class DesignResults:
    daily: pd.DataFrame
    location_summary: pd.DataFrame  # from `summarize_locations`
    kmeans: KMeansSummary
    search_scores: tuple[KScore, ...]
    designs: list[AssessedDesign]  # the recommended one first

    @property
    def recommended(self) -> AssessedDesign:
        return self.designs[0]

    @property
    def has_coordinates(self) -> bool:
        """Whether the design used coordinates; k-means runs only then."""
        return not self.kmeans.scores.empty

    @cached_property
    def locations(self) -> pd.DataFrame:
        """`location_summary` with cluster_id, switch_rate and drift_km."""
        return self.location_summary.join(self.kmeans.clusters.set_index("location_id"))

    @cached_property
    def panel(self) -> Panel:
        split = self.recommended.split
        panel = build_panel(self.daily, split.metric)
        return panel.select_days(~panel.mask_rows(split.exclude_dates))

    def select_recent(self, series: pd.DataFrame, day_count: int) -> pd.DataFrame:
        """Return the last rows of `series`, which cover `day_count` days."""
        return series.tail(count_rows(day_count, self.panel.period_days))

    def build_location_frame(self, design: AssessedDesign) -> pd.DataFrame:
        """One row per location, with its region and arm in `design`, by descending orders."""
        return join_locations(design.split, self.locations).astype({"cluster_id": "Int64"})

    def build_region_frame(self) -> pd.DataFrame:
        """One row per recommended region, with its correlation with the sum of the others."""
        rows = self.build_location_frame(self.recommended).query("arm != 'excluded'")
        regions = rows.groupby("region_id").agg(
            name=("region_name", "first"),
            arm=("arm", "first"),
            locations=("location_id", "size"),
            daily_orders=("daily_orders", "sum"),
        )
        series = self.sum_by_region()
        others = series.rsub(series.sum(axis=1), axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant series gives NaN
            return regions.assign(
                share=regions["daily_orders"] / self.locations["daily_orders"].sum(),
                correlation=self.select_recent(series, QUARTER_DAYS).corrwith(others),
                correlation_year=self.select_recent(series, YEAR_DAYS).corrwith(others),
            ).reset_index()

    def sum_by_region(self) -> pd.DataFrame:
        """The metric by date, with a column for each region id of the recommended split."""
        values = pd.DataFrame(self.panel.values.T, self.panel.location_ids, self.panel.dates)
        return values.groupby(pd.Series(self.recommended.split.regions)).sum().T.rename(columns=int)

    def build_split_frame(self) -> pd.DataFrame:
        """One row per design, with the columns of geoab.geo_splits."""
        rows = [_to_split_row(design) for design in self.designs]
        return pd.DataFrame(rows).assign(rank=range(1, len(rows) + 1))


def summarize_locations(
    daily: pd.DataFrame, locations: pd.DataFrame, group_by: str | None = None
) -> pd.DataFrame:
    """Return name, coordinates, group_name and the last quarter's daily_orders, by location_id."""
    recent = daily[daily["date"] > daily["date"].max() - pd.Timedelta(days=QUARTER_DAYS)]
    day_count = recent["date"].nunique() * infer_period_days(daily["date"])
    means = recent.groupby("location_id")["orders"].sum() / day_count
    summary = locations.set_index("location_id")[["name", "latitude", "longitude"]]
    return summary.assign(
        group_name=index_groups(locations, group_by) if group_by else pd.Series(dtype="str"),
        daily_orders=means.reindex(summary.index, fill_value=0.0),
    )


def join_locations(split: Split, location_summary: pd.DataFrame) -> pd.DataFrame:
    """One row per location, with its region and arm in `split`, by descending orders."""
    rows = split.to_frame().set_index("location_id").join(location_summary)
    rows = rows.sort_values("daily_orders", ascending=False, kind="stable")
    if split.group_by:
        names = rows.groupby("region_id")["group_name"].agg(
            lambda group_names: format_list(group_names.unique(), 3, keep_order=True)
        )
    else:
        names = get_region_names(location_summary, rows["region_id"].dropna())
    rows = rows.assign(design_id=split.design_id, region_name=rows["region_id"].map(names))
    return rows.astype({"reason": "str"}).reset_index()


def _to_split_row(design: AssessedDesign) -> dict[str, object]:
    split, assessment = design.split, design.assessment
    return {
        "design_id": split.design_id,
        "method": design.method,
        "mde": assessment.mde,
        "is_testable": assessment.is_testable,
        "reason": assessment.reason,
        "metric": split.metric,
        "alternative": split.alternative,
        "group_by": split.group_by,
        "duration_days": split.duration_days,
        "k": split.k,
        "test_locations": len(split.test_locations),
        "control_locations": len(split.control_locations),
        "test_share": assessment.test_share,
        "correlation": assessment.correlation,
        "correlation_year": assessment.correlation_year,
        "aa_lift": assessment.aa_lift,
        "aa_p_value": assessment.aa_p_value,
        "imbalance": assessment.imbalance,
        "separation_km": assessment.spillover.nearest_km if assessment.spillover else None,
        "incremental_needed": assessment.incremental_needed,
        "budget_needed": assessment.budget_needed,
    }
