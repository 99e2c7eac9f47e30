"""Reads CSV, Excel, Parquet and frames into a header and unparsed columns."""
