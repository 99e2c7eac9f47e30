"""The site report and its plain-text summary."""
