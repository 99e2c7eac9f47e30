"""Launched geo tests: their registry, analysis, reports and exports."""
