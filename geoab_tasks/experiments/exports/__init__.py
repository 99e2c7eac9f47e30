"""Files for ad platforms and other tools."""
