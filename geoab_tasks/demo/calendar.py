"""The demo's dates. They are fixed, so its results do not depend on the current date."""

import datetime as dt

DESIGN_DAY = dt.date(2026, 10, 5)
"""The `as_of` of the geo and segments runs."""
END = dt.date(2026, 11, 16)
"""The first day without orders. It follows a four-week test and its cooldown."""
