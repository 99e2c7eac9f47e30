"""A simulated market, on which `geoab demo` runs every pipeline."""
