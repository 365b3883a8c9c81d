"""Random formulas and points, noise, and reading tables."""
