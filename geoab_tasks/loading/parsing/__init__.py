"""Parses one column at a time: ids, labels, flags, numbers, dates, currencies and statuses."""
