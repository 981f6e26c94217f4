"""The errors that cross package borders."""


class BadInput(Exception):
    """Something that a person gave us is wrong. The message is one line that names the cause."""


class RetryLater(Exception):
    """A passing fault elsewhere. The queue runs the job again, no sooner than `seconds`."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class DryRun(Exception):
    """A write that `dry_run` stopped. The message says what it was."""
