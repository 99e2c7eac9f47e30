"""The embedded Airflow deployment behind `geoab run` and `geoab up`."""
