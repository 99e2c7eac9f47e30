"""Forecasts each customer's bookings and revenue."""
