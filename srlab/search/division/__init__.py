"""Dividing a problem: into the polynomials of an implicit relation, or into smaller tables."""
