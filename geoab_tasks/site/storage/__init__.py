"""Site state in Postgres: layouts, checkpoints, the signing secret and batched events."""
