"""Encodes visitor features, and clusters visitors on a Kohonen map. Performs no I/O."""
