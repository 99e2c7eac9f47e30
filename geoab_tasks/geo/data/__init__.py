"""A market's daily sales as arrays, the split of its locations, and data screening."""
