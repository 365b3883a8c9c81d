"""Constants: one solver, starting values and snapping."""
