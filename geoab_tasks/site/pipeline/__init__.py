"""The site DAG's tasks, with their artifacts, extraction, validation and published tables."""
