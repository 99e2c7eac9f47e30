"""An experiment's results and verdict, computed from daily orders and spend."""
