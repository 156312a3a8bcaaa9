"""Within each stratum, several groups share a distribution."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from raostat.data.factors import Factor
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.hypotheses.base import Hypothesis
from raostat.hypotheses.homogeneous import Homogeneous
from raostat.laws.base import Law
from raostat.laws.contingency import Contingency, Regrouping
from raostat.models.base import Model
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.limits import check_shape
from raostat.spaces.base import SampleSpace
from raostat.spaces.rounding.imputation import in_order
from raostat.statistics.base import Pooled
from raostat.statistics.several import confounding

COSTLY_TABLE = 5_000  # past which the default draws could take several seconds


@dataclass(eq=False)
class Several(Hypothesis):
    """Each row of ``table`` is one group in one stratum. A sample is a subset of the groups.

    Attributes:
        subsets: The groups' codes, shape (samples, groups in each).
    """

    space: SampleSpace
    table: Any
    groups: Factor
    strata: Array
    subsets: Array
    cells = 0  # of the table of groups by categories, if there is one

    def __post_init__(self) -> None:
        levels, self.stratified = self.groups.levels, bool(self.strata.any())
        names = tuple(
            " vs ".join(levels[code] for code in own) if len(own) <= 4 else f"{len(own)} groups"
            for own in self.subsets.tolist()
        )
        sizes = np.bincount(self.groups.codes, self.table.sizes).astype(np.int64)
        self.samples = Table(sizes[self.subsets], names, None, len(names) == 1, self.table.notes)
        self.description = f"the {len(levels):,} groups come from the same distribution"
        self.description += " within each stratum" * self.stratified

    @classmethod
    def of(cls, space: SampleSpace, table: Any, groups: Factor, strata: Array) -> "Several":
        """All the groups at once."""
        count = len(groups.levels)
        if count < 2:
            raise InputError(
                "There is only one sample, and nothing to compare it with. Give a table with a "
                "row for each group, or a null to one_sample_test (--null, --versus, --controls)."
            )
        cells = strata * count + groups.codes
        if len(set(cells.tolist())) < len(cells):
            name = groups.levels[np.sort(cells)[1:][np.diff(np.sort(cells)) == 0][0] % count]
            raise InputError(
                f"The group {name!r} has several rows{' in one stratum' * bool(strata.any())}. "
                "Those are replicates, which vary among themselves: use group_test (--groups). "
                "If every observation is an independent individual, merge each group's rows."
            )
        if strata.any() and np.bincount(strata).max() < 2:
            raise InputError("No stratum has two groups in it, so there is nothing to compare.")
        kind = _OfCounts if isinstance(table, Table) else _OfObservations
        return kind(space, table, groups, strata, np.arange(count)[None])

    def pairs(self) -> "Several":
        """The same for each pair of groups."""
        every = combinations(range(len(self.groups.levels)), 2)
        return replace(self, subsets=np.array(list(every)))

    def law(self, rows: Array, index: int = 0) -> Law:
        return self._shared(rows)[0]

    def baseline(self, rows: Array, law: Any) -> Pooled:
        return Pooled(law.pool, len(law.sizes))

    def batch(self, rows: Array) -> Array:
        return self._shared(rows)[1]

    def seen(self, model: Model) -> list[Array]:
        return [np.full(len(self.subsets), own) for own in set(model.seen(self.table).tolist())]

    @abstractmethod
    def between(self, pairs: Array) -> tuple[Homogeneous | None, Array]:
        """Pairs of groups as two samples each, to be explained, and which pairs can be."""

    def against_rest(self) -> Homogeneous | None:
        """Each group's counts against those of all the others, if there are counts."""
        return None

    @abstractmethod
    def _shared(self, rows: Array) -> tuple[Law, Array]:
        """The law of sharing a subset's observations out afresh, and how they were shared."""


class _OfObservations(Several):
    def between(self, pairs: Array) -> tuple[Homogeneous | None, Array]:
        if self.stratified:  # a family's strata cannot be pooled
            return None, np.zeros(len(pairs), bool)
        first, second = self.groups.codes.argsort()[pairs].T
        firsts = Measurements([self.table.samples[row] for row in first], self.table.variables)
        return Homogeneous(self.space, firsts, self.table, second), np.ones(len(pairs), bool)

    def _shared(self, rows: Array) -> tuple[Law, Array]:
        own = np.flatnonzero(np.isin(self.groups.codes, self.subsets[rows[0]]))
        pool = np.concatenate([in_order(self.table.samples[row]) for row in own])
        codes = np.arange(len(own)), np.unique(self.strata[own], return_inverse=True)[1]
        labels, strata = (np.repeat(each, self.table.sizes[own]) for each in codes)
        return Regrouping(labels, strata, pool), labels[None]


class _OfCounts(Several):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.cells = len(self.groups.levels) * self.table.width
        self.costly = self.cells > COSTLY_TABLE
        note = "The counts behind drivers and effect sizes are adjusted for the strata."
        self.notes = (note,) * self.stratified

    def between(self, pairs: Array) -> tuple[Homogeneous | None, Array]:
        tables = (self._counts[:, pair] for pair in pairs)
        sums = np.array([self._summed(own[own.sum(axis=2).all(axis=1)]) for own in tables])
        met = sums.sum(axis=2).all(axis=1)  # in some stratum
        return self._paired(sums[met, 0], sums[met, 1]) if met.any() else None, met

    def against_rest(self) -> Homogeneous:
        table = self._summed(self._counts)
        return self._paired(table, table.sum(axis=0) - table)

    @cached_property
    def _counts(self) -> Array:
        """Shape (strata, groups, k)."""
        shape = int(self.strata.max()) + 1, len(self.groups.levels), self.table.width
        check_shape(len(self.table), shape[2], prod(shape), "the table of groups by strata")
        counts = np.zeros(shape, np.int64)
        counts[self.strata, self.groups.codes] = self.table.batch(slice(None))
        return counts

    def _shared(self, rows: Array) -> tuple[Law, Array]:
        counts = self._counts[:, self.subsets[rows[0]]]
        if counts.shape[:2] == (1, 2):
            return self.space.split(*counts[0])
        counts = counts[counts.any(axis=(1, 2))]
        law = Contingency(counts.sum(axis=2), counts.sum(axis=1))
        return law, counts.sum(axis=0).reshape(1, -1)

    def _summed(self, counts: Array) -> Array:
        """The groups' counts over the strata, less what the strata alone put there."""
        if len(counts) < 2:
            return counts.sum(axis=0)
        shift = confounding(self.space, Contingency(counts.sum(axis=2), counts.sum(axis=1)))
        return (counts.sum(axis=0) - shift.reshape(counts.shape[1:])).clip(0)

    def _paired(self, first: Array, second: Array) -> Homogeneous:
        tables = Table(first, None, self.table.columns), Table(second, None, self.table.columns)
        return Homogeneous(self.space, *tables, np.arange(len(first)))
