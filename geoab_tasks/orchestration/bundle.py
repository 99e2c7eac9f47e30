"""A DAG bundle through which an existing Airflow loads the installed package's DAGs."""

from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle

from geoab_tasks import resources


class GeoabBundle(LocalDagBundle):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(path=str(resources.DAGS_DIRECTORY), **kwargs)
