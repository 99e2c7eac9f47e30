"""Detects traffic that must not be learned from: bursts of bots, and missing conversions."""
