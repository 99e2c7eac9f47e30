"""The geo DAG's tasks, and their reads and writes."""
