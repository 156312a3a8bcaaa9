"""Who is compared with whom in a study, and what may be exchanged."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from math import factorial, prod
from typing import Any

import numpy as np

from raostat.data.columns import Column
from raostat.data.factors import Factor, as_factor, crossed, look_alikes, row_columns
from raostat.data.labels import Labels
from raostat.laws.exchange import Exchange
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed
from raostat.statistics.groups.contrasts import Contrasts, Nuisance, level_means

MOST_GROUPS = 500  # of the groups or of a covariate: each costs as much as one more test
MOST_NUMBERED_GROUPS = 20  # more distinct whole numbers are an age or a count, not names


@dataclass(frozen=True, eq=False)
class Design:
    """The labels of a table's rows.

    What is exchanged is a *unit*: a row, or all the rows that share a subject and a group. If any
    subject is in two groups, each is compared with itself, and so is a stratum of its own.

    Attributes:
        groups: Of a numeric variable too, whose every value is then a level.
        values: For a numeric variable, the value at each level.
        strata: Within which units are exchanged.
        subjects: What the user calls ``units``.
        covariates: Shape (rows, p), standardised.
        notes: What was assumed in reading them.
    """

    groups: Factor
    values: Array | None
    strata: Factor | None
    subjects: Factor | None
    covariates: Array
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, rows: Labels | None, count: int, groups: Any, strata: Any, units: Any, covariates: Any
    ) -> Design:
        """From a user's labels for ``count`` rows. Refuses a design that can show nothing."""
        blocks, subjects = (
            None if given is None else as_factor(given, rows, count, name)
            for given, name in ((strata, "the strata"), (units, "the units"))
        )
        adjusted = (
            {} if covariates is None else row_columns(covariates, rows, count, "the covariates")
        )
        coded = [np.empty((count, 0)), *(_covariate(*entry) for entry in adjusted.items())]
        columns = list(row_columns(groups, rows, count, "the groups").values())
        design = cls(crossed(columns), None, blocks, subjects, np.hstack(coded))
        return design._reading(columns).checked()

    def take(self, rows: Array) -> Design:
        """The design of some rows of groups."""
        groups, strata, subjects = (
            own and own.take(rows) for own in (self.groups, self.strata, self.subjects)
        )
        return Design(groups or self.groups, None, strata, subjects, self.covariates[rows])

    @cached_property
    def is_within_subjects(self) -> bool:
        """Whether any subject is in more than one group."""
        return self.subjects is not None and bool(_spanning(self.subjects, self.groups).any())

    @cached_property
    def members(self) -> Array | None:
        """The unit of each row, or None if every row is one."""
        if self.subjects is None:
            return None
        units = _joint(self.subjects, self.groups, self.strata)
        return None if units.max() + 1 == len(units) else units

    @cached_property
    def labels(self) -> Array:
        """The group of each unit."""
        return self._of_units(self.groups.codes)

    @cached_property
    def blocks(self) -> Array:
        """The stratum of each unit."""
        if self.is_within_subjects:
            return self._of_units(_joint(self.subjects, self.strata))
        return self._of_units(self.strata.codes) if self.strata else np.zeros_like(self.labels)

    @cached_property
    def contrasts(self) -> Contrasts:
        """For the units' means, adjusted for strata and covariates."""
        return self.model(by_rows=False, strata=True)

    def model(self, by_rows: bool, strata: bool) -> Contrasts:
        """The linear model of rows or of units' means, with or without a mean for each stratum."""
        members = self.members if by_rows else None
        blocks = self.blocks if members is None else self.blocks[members]
        covariates = self.covariates if by_rows else self.averaged(self.covariates)
        codings = np.eye(len(self.groups.levels)) if self.values is None else _scaled(self.values)
        return Contrasts.of(Nuisance.of(blocks * strata, covariates), self.labels, codings, members)

    def averaged(self, values: Array) -> Array:
        """From rows to the means of units."""
        return values if self.members is None else level_means(values, self.members)

    @property
    def smallest(self) -> int:
        """The units in the smallest group. A numeric variable counts as two halves."""
        return int(np.bincount(self.labels).min()) if self.values is None else len(self.labels) // 2

    @cached_property
    def least_pvalue(self) -> float:
        """No arrangement can be more extreme than those that only rename the groups."""
        outcomes = Exchange(self.contrasts.labels, self.blocks).n_outcomes
        if self.values is not None or len(self.contrasts.nuisance.basis) or outcomes > 1 / TINY:
            return 1 / outcomes
        mixed = _spanning(Factor(self.blocks, ()), Factor(self.labels, ()))[self.blocks]
        places = [np.sort(self.blocks[mixed & (self.labels == own)]) for own in set(self.labels)]
        alike = Counter(own.tobytes() for own in places if len(own))
        return prod(map(factorial, alike.values())) / int(outcomes)

    @property
    def obstacle(self) -> str | None:
        """Why the groups cannot be compared, if they cannot."""
        levels, sizes = self.groups.levels, np.bincount(self.labels)
        unit = "row" if self.subjects is None else "unit"
        if len(levels) == 1:
            return (
                f"There is only one group, {levels[0]!r}, so there is nothing to compare it with."
            )
        if self.values is None and sizes.max() == 1:
            return (
                f"Every group has only one {unit}, so nothing shows how much {unit}s vary within "
                "a group. To compare single samples, use two_sample_test or k_sample_test."
            )
        if self.values is None and (sizes > 1).sum() == 1:
            lone = listed(levels[at] for at in np.flatnonzero(sizes == 1))
            return (
                f"The group {lone} has only one {unit}. To ask whether one sample is like a "
                "group, use control_test (--controls)."
            )
        if self.values is None and len(levels) > MOST_GROUPS:
            return f"There are {len(levels):,} groups; the limit is {MOST_GROUPS}."
        if self.subjects and self.strata and not self.is_within_subjects:
            split = np.flatnonzero(_spanning(self.subjects, self.strata))
            if len(split):
                return (
                    f"The unit {listed(self.subjects.levels[at] for at in split)} lies in several "
                    "strata, so it cannot be exchanged whole. Give the strata as covariates."
                )
        if Exchange(self.labels, self.blocks).n_outcomes == 1:
            return (
                "The groups are confounded with the strata: no stratum holds more than one group, "
                "so no labels can be exchanged. If a stratum is a subject that was measured "
                "repeatedly, give it as units= (--units)."
            )
        if not len(self.contrasts):
            return "The groups are confounded with the covariates, which predict them exactly."
        if self.contrasts.nuisance.freedom <= len(self.contrasts):
            return (
                f"There are too few {unit}s: the groups, strata and covariates fit all "
                f"{len(self.labels)} exactly."
            )
        return None

    def checked(self) -> Design:
        """Itself, if the groups can be compared."""
        if obstacle := self.obstacle:
            raise InputError(obstacle)
        return self

    def remarks(self) -> tuple[str, ...]:
        """What a reader should know of the design."""
        notes = list(self.notes)
        if self.subjects and self.is_within_subjects:
            both = _spanning(self.subjects, self.groups)
            notes.append(
                f"{both.sum():,} of {len(both):,} units are in more than one group, so groups "
                "were compared within those units."
            )
        elif self.subjects:
            notes.append(f"The rows of each of {len(self.labels):,} units were exchanged together.")
        if self.values is None and self.smallest == 1:
            lone = [self.groups.levels[at] for at in np.flatnonzero(np.bincount(self.labels) == 1)]
            notes.append(f"Check the label {listed(lone)}: it makes a group of one.")
        if self.values is None and len(self.contrasts) < len(self.groups.levels) - 1:
            notes.append(
                "Some groups are confounded with the strata or covariates, so only "
                f"{len(self.contrasts)} of {len(self.groups.levels) - 1} contrasts were tested."
            )
        return tuple(notes)

    def _of_units(self, codes: Array) -> Array:
        if self.members is None:
            return codes
        own = np.empty(self.members.max() + 1, np.intp)
        own[self.members] = codes
        return own

    def _reading(self, columns: list[Column]) -> Design:
        """Numbers as a variable, unless they are a few whole ones that repeat as names do."""
        column, count = columns[0], len(self.groups.levels)
        if len(columns) > 1 or column.levels is not None or count <= 2:
            many = count > MOST_GROUPS
            return replace(self, notes=() if many else look_alikes(self.groups, "the groups"))
        if column.values.dtype.kind != "f" and count <= MOST_NUMBERED_GROUPS and self.smallest > 1:
            note = f"The labels were taken to name {count} groups. For a trend, pass floats"
            return replace(self, notes=(f"{note} (--numeric).",))
        values = np.empty(count)
        values[self.groups.codes] = column.numbers()
        note = "The labels were taken as a numeric variable. For groups, pass text (--no-numeric)."
        return replace(self, values=values, notes=(note,))


def _joint(*factors: Factor | None) -> Array:
    """A code for each combination, in order of first appearance."""
    codes: Any = 0
    for factor in filter(None, factors):
        _, first, codes = np.unique(codes * len(factor.levels) + factor.codes, True, True)
    return np.argsort(np.argsort(first))[codes]


def _spanning(outer: Factor, inner: Factor) -> Array:
    """For each level of ``outer``, whether it holds several of ``inner``."""
    one = np.empty(outer.codes.max() + 1, np.intp)
    one[outer.codes] = inner.codes
    return np.bincount(outer.codes, one[outer.codes] != inner.codes) > 0


def _scaled(values: Array) -> Array:
    centred = values - values.mean() if np.ptp(values) else 0 * values
    centred /= np.abs(centred).max() + TINY
    return centred[:, None] / (centred.std() + TINY)


def _covariate(name: str, column: Column) -> Array:
    if column.levels is None:
        return _scaled(column.numbers())
    factor = crossed([column])
    if len(factor.levels) > MOST_GROUPS:
        raise InputError(
            f"The covariate {name!r} has {len(factor.levels):,} labels; the limit is "
            f"{MOST_GROUPS}. Give it as the strata, or as numbers if it is numeric."
        )
    return np.eye(len(factor.levels))[factor.codes, 1:]
