"""The one comparison of a statistic with an observed value."""

import numpy as np

from raostat.runtime.arrays import Array

# Distinct outcomes that tie exactly differ by rounding. The absolute part covers values that
# cancel to zero, and sits far below the smallest distance that a total at the limit can show.
RELATIVE_TOLERANCE = 1e-10
ABSOLUTE_TOLERANCE = 1e-13


def tie_floor(observed: Array, tolerance: float = RELATIVE_TOLERANCE) -> Array:
    """The least value that counts as at least as extreme as ``observed``."""
    return observed * (1 - tolerance * np.sign(observed)) - ABSOLUTE_TOLERANCE


def tie_ceiling(observed: Array, tolerance: float = RELATIVE_TOLERANCE) -> Array:
    """The greatest value that counts as tied with ``observed``."""
    return -tie_floor(-observed, tolerance)


def count_at_least(values: Array, floors: Array) -> Array:
    """How many of ``values`` reach each of ``floors``."""
    if len(floors) <= 8:
        return np.array([np.count_nonzero(values >= floor) for floor in floors])
    return len(values) - np.searchsorted(np.sort(values), floors)
