"""Groups rows by key, and merges the rows that share one."""
