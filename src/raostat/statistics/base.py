"""A statistic made ready for one null and one sample size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.ties import RELATIVE_TOLERANCE

# One category's share of a sum, elementwise: (counts as floats, category indices) -> values.
Term = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Maps a batch of samples, observed or simulated alike, to numbers that grow with evidence.

    Attributes:
        evaluate: From a batch to shape (count,). Calibrations compare these values.
        reported: Increasing; turns those values into the statistic that users see.
        freedom: Degrees of freedom of the chi-squared limit, if there is one.
        chi_squared: Increasing; puts the values on the scale of that limit.
        term: Where the values are a sum over categories of convex terms, that term.
        is_likelihood_ratio: Whether the values are the log of a ratio with null mean at most 1,
            so that exp(-value) bounds the p-value (Markov's inequality).
        tolerance: Relative gap within which two values are tied.
    """

    evaluate: Callable[[Array], Array]
    reported: Callable[[Array], Array] = np.asarray
    freedom: int | None = None
    chi_squared: Callable[[Array], Array] = np.asarray
    term: Term | None = None
    is_likelihood_ratio: bool = False
    tolerance: float = RELATIVE_TOLERANCE
