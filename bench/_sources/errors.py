"""The errors of a data set that cannot be had."""

from bench._errors import BenchgridError, InputError


class UnavailableError(BenchgridError):
    """A source cannot be reached, or does not deliver what it should. The message has the mend."""


class TransientError(UnavailableError):
    """A failure that another attempt may not meet."""

    def __init__(self, problem: str, pause_seconds: float = 0) -> None:
        super().__init__(problem)
        self.pause_seconds = pause_seconds


class SilentHostError(TransientError):
    """The host does not answer at all."""


class DownloadRefusedError(UnavailableError):
    """The server says that it has no such thing, or will not give it."""

    def __init__(self, problem: str, status: int) -> None:
        super().__init__(problem)
        self.status = status


def cause_of(error: BaseException) -> str:
    """The first line of another library's error, as a sentence."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return f"{lines[0].rstrip('.')}."


def missing_package(subject: str, error: BaseException) -> InputError:
    return InputError(f"{subject} needs a package that is not installed: {error}")
