"""Selects and parses extra columns: groupings, categories of bookings and features of visits."""
