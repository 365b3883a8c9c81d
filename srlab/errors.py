"""Errors that are the user's to fix."""


class InputError(ValueError):
    """A table, config, checkpoint or argument cannot be used. The message names the cause."""
