"""Finds locations and groups by name among Google's geotargets, which are in English or ASCII."""
