"""The error of a data set that cannot be had."""

from bench._errors import BenchgridError


class UnavailableError(BenchgridError):
    """A source cannot be reached, or does not deliver what it should. The message has the mend."""
