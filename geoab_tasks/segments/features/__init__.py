"""Customer features: aggregation, eligibility, screening and transformation."""
