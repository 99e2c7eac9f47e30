"""Normalizes, disambiguates and geocodes location names."""
