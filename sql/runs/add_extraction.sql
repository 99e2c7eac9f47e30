insert into geoab.extractions (pipeline, market, as_of, cutoff, airflow_run_id, config)
values (:pipeline, :market, :as_of, :cutoff, :airflow_run_id, :config)
returning extraction_id
