"""Errors whose text is meant for the user."""

EXIT_USER_ERROR = 2


class UserError(Exception):
    """Something that the user must mend. The text is one sentence that names the cause."""


class BadDataError(UserError):
    """One message cannot be used. It is refused and counted, and the run goes on."""


class CalibrationError(UserError):
    """A sensor's intrinsics or mounting are missing or wrong."""
