"""Declares an Asset per market and published table, on which other DAGs can be scheduled."""

from airflow.sdk import Asset

from geoab_tasks.config import Pipeline

_TABLES_BY_PIPELINE: dict[Pipeline, str] = {
    "geo": """geo_assignments geo_durations geo_k_scores geo_power_curves geo_regions
        geo_search_scores geo_splits""",
    "segments": """segment_assignments segment_backtests segment_exclusions segment_features
        segment_k_scores segment_migrations segment_models segment_moves segment_profiles
        segment_values segments customer_values customer_value_deciles customer_value_models
        customer_value_scores""",
    "readout": """experiment_days experiment_location_results experiment_readouts experiment_results
        experiment_revisions experiment_segment_results""",
    "site": "site_checkpoints site_clusters site_days site_exclusions "
    "site_policy site_results site_values",
}


def list_published_assets(pipeline: Pipeline, market: str) -> list[Asset]:
    tables = [*_TABLES_BY_PIPELINE[pipeline].split(), "diagnostics"]
    return [Asset(f"geoab/{market}/{table}", group="geoab") for table in tables]
