"""Experiments' results as inputs of media-mix models."""
