"""The ways of coming up with formulas."""
