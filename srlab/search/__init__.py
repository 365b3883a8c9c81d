"""The archive, the schedule, and the proposers that fill it."""
