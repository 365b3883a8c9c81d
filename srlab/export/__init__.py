"""A formula as LaTeX, code or a spreadsheet cell, and a model as a saved file."""
