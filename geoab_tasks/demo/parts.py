"""The demo's parts in execution order. Each loads simulated data and runs one DAG."""

from geoab_tasks.demo import experiment, geo, segments, site

PARTS = [
    segments.run_segments_demo,
    geo.run_geo_demo,
    experiment.run_experiment_demo,
    site.run_site_demo,
]
