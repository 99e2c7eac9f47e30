"""An experiment's summary, overview row and HTML report."""
