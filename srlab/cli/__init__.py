"""The commands: each module parses, calls and prints, and imports what is heavy inside `run`."""
