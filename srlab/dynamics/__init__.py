"""Differential equations: integration with sensitivities, the fit to a trajectory, and the weak form."""
