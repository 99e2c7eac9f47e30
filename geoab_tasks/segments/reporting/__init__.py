"""The segments HTML report and text summary."""
