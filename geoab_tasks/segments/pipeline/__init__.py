"""The segments DAG's tasks, artifacts, validation suite and reference storage."""
