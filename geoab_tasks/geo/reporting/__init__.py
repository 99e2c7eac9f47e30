"""The geo design's summary and HTML report."""
