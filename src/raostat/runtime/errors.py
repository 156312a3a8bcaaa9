"""What raostat raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the place."""


class OutputError(InputError):
    """A result could not be written where it was asked for."""


class ClusterError(RuntimeError):
    """A Dask cluster has no worker left to finish the job."""


class ConvergenceError(RuntimeError):
    """A solver stopped short of its tolerance, so there is no number to return."""


def listed(items: Iterable[object], most: int = 6) -> str:
    """Items for a message, such as ``'a', 'b' and 3 more``."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
