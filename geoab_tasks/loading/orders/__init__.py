"""Merges the lines of orders and bookings, within a file and with stored rows."""
