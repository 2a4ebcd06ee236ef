"""Errors that a user can act on. The command prints their message and no traceback."""


class UserError(Exception):
    """A mistake in a project file, an input or a command, with what to do about it."""


class NotEnoughData(UserError):
    """The inputs are sound, but too short for what was asked."""


class MissesArea(UserError):
    """A file covers none of the area that is asked for."""
