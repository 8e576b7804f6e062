"""The errors of a data set that cannot be fetched."""

from bench._errors import BenchgridError, InputError


class UnavailableError(BenchgridError):
    """A source cannot be reached, or does not deliver what it should. The message says what to do."""


class TransientError(UnavailableError):
    """A failure that may go away on a retry. `pause_seconds` is how long the server asks to wait."""

    def __init__(self, problem: str, pause_seconds: float = 0) -> None:
        super().__init__(problem)
        self.pause_seconds = pause_seconds


class SilentHostError(TransientError):
    """The host does not answer at all."""


class DownloadRefusedError(UnavailableError):
    """The server says that it has no such thing, or will not give it."""

    def __init__(self, problem: str, status: int, explanation: str = "") -> None:
        super().__init__(problem)
        self.status = status
        # The server's own words, if its reply had any.
        self.explanation = explanation


def cause_of(error: BaseException) -> str:
    """Return the first line of another library's error, as a sentence."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return f"{lines[0].rstrip('.')}."


def missing_package(subject: str, error: BaseException) -> InputError:
    return InputError(f"{subject} needs a package that is not installed: {error}")
