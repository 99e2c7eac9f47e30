"""Writes rows to the `source` schema. The only subpackage that accesses the database."""
