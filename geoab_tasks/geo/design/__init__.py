"""Chooses the split of a market, and assesses what a test on it can detect."""
