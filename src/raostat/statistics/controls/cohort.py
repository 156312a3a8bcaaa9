"""The rows of a control test: what each is, which belong together, and what a fit sees of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property

CONTROL, KNOWN, TESTED = range(3)
# A fit takes cubic time, and gains little from more rows of one role than this.
MOST_FITTED = 400
MOST_OF_A_UNIT = 20  # each is held out with all the others
LEAST_VARIANCE = 0.25  # of Anscombe's root, which has 1 for a common category and 0 for a rare one


@dataclass(frozen=True, eq=False)
class Cohort:
    """Controls, known cases and tested rows, in an order that says nothing of their roles.

    Attributes:
        roles: `CONTROL`, `KNOWN` or `TESTED`. A lone tested unit is marked as a control, so that
            nothing in a fit can tell it from them.
        units: Codes from 0, shared by replicates and as arbitrary as the order.
        places: Each row's position in the table that it came from.
        sizes: Each row's total, once it is subsampled.
        sources: The row that each is a subsample of: itself, but for the copies.
        distinct: Rows past this many are copies, which are only scored.
    """

    roles: Array
    units: Array
    places: Array
    sizes: Array
    sources: Array
    distinct: int

    def at(self, total: int, copied: Array) -> Cohort:
        """With no row above this total, and with copies of some rows."""
        rows = np.append(self.sources, copied)
        given = self.roles, self.units, self.places, np.minimum(self.sizes, total)
        roles, units, places, sizes = (own[rows] for own in given)
        return Cohort(roles, units, places, sizes, rows, self.distinct)

    @property
    def total(self) -> int:
        """That of the largest rows."""
        return int(self.sizes.max())

    @cached_property
    def fitted(self) -> Array:
        """The rows that a fit may learn from: of each role, the first units."""
        order = np.lexsort((self.units[: self.distinct], self.roles[: self.distinct]))
        order = order[_repeats((self.roles * len(order) + self.units)[order]) < MOST_OF_A_UNIT]
        return np.sort(order[_repeats(self.roles[order]) < MOST_FITTED])


class Traits(NamedTuple):
    """What a fit sees of some rows of a cohort, which lie along the first axis of every array.

    Attributes:
        features: Matrices in which to learn the direction from controls to cases.
        coordinates: In which to measure a row's distance from the controls' span.
        likelihoods: The log likelihood under the profile of each of the cohort's fitted rows, less
            the greatest that the row could have.
        extreme: Grows with the row's most unusual single variable, by a rule blind to roles.
        alarm: The log of a Bayes factor times its prior weight; -inf if there is none.
        guard_shares: In the guard, the weights of a row's distances from the controls' span, centre
            and nearest profiles, and of ``extreme``.
        noise: What counting adds to the squared norm of ``coordinates``, where it is known.
    """

    features: tuple[Array, ...]
    coordinates: Array
    likelihoods: Array
    extreme: Array
    alarm: Array
    guard_shares: tuple[float, ...] = (0.3, 0.3, 0.25, 0.15)
    noise: Array | float = 0.0


class Scores(Protocol):
    """Held-out scores of a cohort's rows. Row ``i`` meets the controls in ``columns[i]``."""

    columns: Array
    tolerance: float
    reported: Any

    def scores(self, rows: Array, columns: Array) -> Array:
        """Shape (rows, columns)."""


def _repeats(ordered: Array) -> Array:
    """How many equal values come before each."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)
