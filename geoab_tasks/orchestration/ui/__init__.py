"""geoab's pages in Airflow's UI."""
