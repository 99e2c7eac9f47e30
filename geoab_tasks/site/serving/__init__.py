"""The HTTP service that assigns pages to visitors and records their conversions.

A request for a page passes through:

1. static/snippet.js, which posts the visitor's id and features to /sites/MARKET/assign
2. app.py, which checks the origin, the rate limit and the body
3. service.py, `AssignmentService.assign_page`, which stores the visit or returns the active one
4. assignment.py, `ServingPolicy.assign_page`, which selects the holdout or calls `Policy.assign`

The snippet then posts any slots that it could not apply to /failures, and a conversion to /convert.
"""
