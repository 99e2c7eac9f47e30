"""The Zalando method: k-means regions, of which the largest is the test arm."""
