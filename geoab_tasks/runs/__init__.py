"""The lifecycle that all pipelines share: extract, validate, publish, report and withdraw."""
