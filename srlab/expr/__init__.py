"""Formulas as flat prefix arrays: operators, compiled evaluation, canonical form, text and SymPy."""
