"""The rows of a control test, in one pool: what each is, and which belong together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raostat.runtime.arrays import Array

CONTROL, KNOWN, TESTED = range(3)
# A fit takes cubic time, and gains little from more rows of one role than this.
MOST_FITTED = 400
MOST_OF_A_UNIT = 20  # each is held out with all the others


@dataclass(frozen=True, eq=False)
class Cohort:
    """Controls, known cases and tested rows, in an order that says nothing of their roles.

    Attributes:
        roles: Shape (rows,): `CONTROL`, `KNOWN` or `TESTED`.
        units: Shape (rows,): codes from 0, shared by replicates and as arbitrary as the order.
        places: Shape (rows,): each row's position in the table that it came from.
        size: Rows past this many show earlier ones again, and are only scored.
        alone: Whether tested rows are kept out of every fit, as if each had come by itself.
    """

    roles: Array
    units: Array
    places: Array
    size: int
    alone: bool = False

    @property
    def controls(self) -> Array:
        """Their rows."""
        return np.flatnonzero(self.roles[: self.size] == CONTROL)

    def repeating(self, rows: Array) -> Cohort:
        """With some rows shown again."""
        given = self.roles, self.units, self.places
        roles, units, places = (np.append(own, own[rows]) for own in given)
        return replace(self, roles=roles, units=units, places=places)

    def symmetric(self) -> Cohort:
        """A lone tested unit joins the controls, so that nothing in a fit can tell them apart."""
        tested = self.roles == TESTED
        if len(np.unique(self.units[tested])) != 1:
            return self
        # It is no one's neighbor in time.
        places = np.where(tested, self.places - 2 * len(self.roles), self.places)
        return replace(self, roles=np.where(tested, CONTROL, self.roles), places=places)

    def fitted(self) -> Array:
        """The rows that a fit learns from: of each role, the first units."""
        order = np.lexsort((self.units[: self.size], self.roles[: self.size]))
        order = order[(self.roles[order] != TESTED) | (not self.alone)]
        keys = (self.roles * len(order) + self.units)[order]
        order = order[np.arange(len(order)) - keys.searchsorted(keys) < MOST_OF_A_UNIT]
        roles = self.roles[order]
        return np.sort(order[np.arange(len(order)) - roles.searchsorted(roles) < MOST_FITTED])
