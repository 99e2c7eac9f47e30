"""The readout DAG's tasks, and their reads and writes."""
