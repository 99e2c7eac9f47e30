"""The page frame, template macros and charts that all reports share.

`charts` and `maps` import matplotlib, which is slow, so this module does not import them.
"""

from geoab_tasks.reports.page import render_report

__all__ = ["render_report"]
