"""Adjusting a screen's p-values for their number."""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed

ADJUSTMENTS = {"bh": "Benjamini-Hochberg", "by": "Benjamini-Yekutieli", "holm": "Holm"}


def multipliers(adjust: str, count: int) -> Array:
    """What the smallest p-value is multiplied by, then the next, and so on."""
    if not isinstance(adjust, str) or adjust not in ADJUSTMENTS:
        raise InputError(f"There is no adjustment {adjust!r}. Choose from {listed(ADJUSTMENTS)}.")
    ranks = np.arange(1, count + 1)
    if adjust == "holm":
        return ranks[::-1]
    return count / ranks * (1 if adjust == "bh" else (1 / ranks).sum())


def adjusted(pvalues: Array, adjust: str) -> Array:
    """Holm's method steps down from the smallest p-value; the other two step up."""
    order = np.argsort(pvalues)
    scaled = pvalues[order] * multipliers(adjust, len(pvalues))
    if adjust == "holm":
        ordered = np.maximum.accumulate(scaled)
    else:
        ordered = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(ordered, 1)[np.argsort(order)]
