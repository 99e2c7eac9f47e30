"""Data checks, and their evaluation with Great Expectations."""

import logging

# Great Expectations logs hundreds of INFO lines on import.
logging.getLogger("great_expectations").setLevel(logging.WARNING)
