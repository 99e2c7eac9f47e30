"""The segment model: fitting, the choice of K, stable ids, names and profiles."""
