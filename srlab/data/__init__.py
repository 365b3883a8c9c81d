"""Random formulas, points and noise."""
