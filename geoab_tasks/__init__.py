"""Airflow pipelines for geo tests, customer segments and site adaptation."""
