"""Two samples share a distribution, so every split of their pool is equally likely."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.labels import comparable, positions
from raostat.data.tables import Table
from raostat.hypotheses.base import Hypothesis
from raostat.laws.base import Split
from raostat.models.base import Model, Points
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.errors import InputError, listed
from raostat.spaces.base import Samples, SampleSpace
from raostat.statistics.base import Pooled

_WHOLE_TABLES = (
    "To ask whether two groups of samples differ, use group_test (--groups). To compare each "
    "sample with a whole table, use control_test (--controls)."
)


@dataclass(eq=False)
class Homogeneous(Hypothesis):
    """Row ``i`` of ``samples`` meets row ``partners[i]`` of ``others``."""

    space: SampleSpace
    samples: Any
    others: Any
    partners: Array
    notes: tuple[str, ...] = ()
    swapped: bool = False  # whether ``samples`` are the user's second input
    description = "the two samples come from the same distribution"

    def __post_init__(self) -> None:
        self._last: tuple[int, Any] = -1, None
        self.effort = 4 if self.space.records else 1  # a draw of records sums many rows

    @classmethod
    def of(cls, space: SampleSpace, first: Any, second: Any) -> "Homogeneous":
        """From a user's inputs. One sample meets every row of a table, which names the results."""
        check_independent(first, second)
        firsts, seconds = space.together(first, second, ("the first sample", "the second sample"))
        swapped = len(firsts) == 1 and (len(seconds) > 1 or (firsts.single and not seconds.single))
        if swapped:
            firsts, seconds = seconds, firsts
        partners, notes = _partners(firsts, seconds)
        return cls(space, firsts, seconds, partners, (*seconds.notes, *notes), swapped)

    def law(self, rows: Array, index: int = 0) -> Split:
        return self._split(rows)[0]

    def baseline(self, rows: Array, law: Split) -> Pooled:
        return Pooled(law.pool)

    def batch(self, rows: Array) -> Array:
        return self._split(rows)[1]

    def seen(self, model: Model) -> list[Array]:
        seen = [model.seen(self.samples), model.seen(self.others)[self.partners]]
        return [
            *seen,
            *model.contained(self.samples),
            *model.contained(self.others)[:, self.partners],
        ]

    def sizes(self) -> list[Array]:
        return [self.samples.sizes, self.others.sizes[self.partners]][:: -1 if self.swapped else 1]

    def reference_points(self, model: Model, rows: Array) -> Points:
        return model.effect_estimate(self.others.batch(self.partners[rows]))

    def compared(self, rows: Array) -> list[Array]:
        return [self.samples.batch(rows), self.others.batch(self.partners[rows])]

    def expected(self, counts: Array, rows: Array) -> Array:
        pools = counts + self.others.batch(self.partners[rows])
        return counts.sum(axis=1, keepdims=True) * normalised(pools)

    def _split(self, rows: Array) -> tuple[Split, Array]:
        """The last is remembered, as its law and its batch are asked for in turn."""
        row, split = self._last
        if row != rows[0]:
            split = self.space.split(*(own[0] for own in self.compared(rows)))
            self._last = rows[0], split
        return split


def check_independent(*inputs: Any) -> None:
    """Refuse rows that a reader made by summing replicates."""
    if any(isinstance(own, Table) and own.overdispersed for own in inputs):
        raise InputError(
            "Lines that were summed into one sample differ among themselves beyond counting "
            "noise, so any two such sums would seem to differ. To compare groups of samples, "
            "keep the lines apart and use group_test (--groups COLUMN). If every count is an "
            "independent individual, pass the sums as plain arrays (--independent)."
        )


def _partners(firsts: Samples, seconds: Samples) -> tuple[Array, tuple[str, ...]]:
    """The row of ``seconds`` that each row of ``firsts`` meets, and a note on how."""
    if len(seconds) == 1:
        return np.zeros(len(firsts), np.intp), ()
    if len(firsts) != len(seconds):
        raise InputError(
            f"The tables have {len(firsts)} and {len(seconds)} rows, so they cannot be compared "
            f"row by row. {_WHOLE_TABLES}"
        )
    in_order = np.arange(len(firsts))
    if firsts.rows and seconds.rows and firsts.rows != seconds.rows:
        found = positions(firsts.rows, seconds.rows)
        if comparable(firsts.rows, seconds.rows) and np.array_equal(np.sort(found), in_order):
            return found, ("Rows were paired by name.",)
        if comparable(firsts.rows, seconds.rows):
            own = [row for row, at in zip(firsts.rows, found, strict=True) if at < 0]
            raise InputError(
                f"The tables name different rows ({listed(own or firsts.rows, 3)} of the first "
                f"have no one partner), so they cannot be paired. {_WHOLE_TABLES} To pair rows in "
                "order, give them the same names, or none."
            )
        return in_order, ("Only one table names its rows, so rows were paired in order.",)
    return in_order, ()
