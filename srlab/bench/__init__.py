"""Benchmark formulas, runs, the judge and tables. No solver may import this package."""
