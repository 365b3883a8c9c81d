"""Sums of terms: models that grow stage by stage for tables with no law, and exact sums for those that have one."""
