"""A population fitted to a mixed table: one family for all columns, or one for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.data.labels import Labels, Numbered, as_labels, positions, shared
from raostat.individuals.individuals import Individuals, Levels
from raostat.models.families.counts import Poisson
from raostat.models.families.family import Family, Point
from raostat.models.families.location import Normal
from raostat.models.families.product import Product
from raostat.models.families.shares import Categorical
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed

MOST_COLUMN_LEVELS = 200  # text with more distinct values than this names its rows


@dataclass(frozen=True, eq=False)
class Part:
    """A family, the columns that it describes, and its parameters."""

    name: str
    family: Family
    columns: list[int]
    vector: Array

    def values(self, cells: Array) -> Array:
        """Observations of this family."""
        return cells[:, self.columns] if self.family.takes_vectors else cells[:, self.columns[0]]

    def seen(self, cells: Array) -> Array:
        """Which rows have none of these columns missing."""
        return ~np.isnan(cells[:, self.columns].sum(axis=1))

    def fitted(self, cells: Array) -> Part:
        """The part at the estimate from these rows, or as it is if they have no values."""
        values = self.values(cells)[self.seen(cells)]
        if not len(values):
            return self
        return replace(self, vector=self.family.maximum_likelihood(values[None])[0])


@dataclass(frozen=True, eq=False)
class Population:
    """Independent parts, whose squared distances add (Miñarro and Oller's Proposition 2.4)."""

    parts: list[Part]
    labels: Labels
    levels: Levels
    notes: tuple[str, ...]

    @classmethod
    def fit(
        cls, rows: Individuals, within: Any, at: Point | None = None, *, z_scores: bool = True
    ) -> Population:
        """Choose the families that ``within`` leaves open; fit them unless ``at`` is given.

        With ``z_scores`` and no ``at``, a column of numbers is normal with its sd held. The score
        of an sd grows as z squared, which would let a few outliers rule every distance.
        """
        if isinstance(within, Family) and within.takes_vectors and not isinstance(within, Product):
            if rows.levels:
                raise InputError(
                    f"{within!r} takes numbers, but {listed(rows.labels[c] for c in rows.levels)} "
                    "holds categories. Leave out within=, or name a family for each column."
                )
            everything = list(range(len(rows.labels)))
            parts, notes = [Part("all", within, everything, np.empty(0))], list[str]()
        else:
            rows, parts, notes = _by_column(rows, within, z_scores and at is None)
        population = cls(parts, rows.labels, rows.levels, tuple(notes))
        cells = population.cells(rows)
        if at is None:
            if not all(part.seen(cells).any() for part in parts):
                raise InputError("Every row has a missing value, so nothing can be fitted.")
            return replace(population, parts=[part.fitted(cells) for part in parts])
        by_name = (
            dict(zip(as_labels(at), at.values(), strict=True)) if isinstance(at, Mapping) else {}
        )
        located = [replace(p, vector=p.family.vector(by_name.get(p.name, at))) for p in parts]
        if any(part.family.variables(part.vector) != len(part.columns) for part in located):
            raise InputError(f"at= does not describe observations of {len(rows.labels)} values.")
        return replace(population, parts=located)

    def cells(self, rows: Individuals) -> Array:
        """Rows in this population's columns and categories, checked against its families."""
        named = not isinstance(self.labels, Numbered) and not isinstance(rows.labels, Numbered)
        if named and rows.labels != self.labels:
            found = _places(self.labels, rows.labels)
            levels = {new: rows.levels[old] for new, old in enumerate(found) if old in rows.levels}
            rows = Individuals(rows.cells[:, found], self.labels, levels)
        if len(rows.labels) != len(self.labels):
            raise InputError(f"Expected {len(self.labels)} columns, not {len(rows.labels)}.")
        cells = rows.recoded(self.levels)
        for part in self.parts:
            seen = np.flatnonzero(part.seen(cells))
            if len(seen) and (fault := part.family.fault(part.values(cells)[seen])):
                place = "" if part.family.takes_vectors else f", column {part.name!r}"
                raise InputError(
                    f"Row {seen[fault[0]]}{place} is {part.values(cells)[seen[fault[0]]]}, but "
                    f"for {part.family!r} it must be {fault[1]}."
                )
        return cells

    def coordinates(self, cells: Array) -> Array:
        """Whitened scores. A missing value has score 0, as it says nothing of the parameters."""
        found = [np.zeros((len(cells), len(part.vector))) for part in self.parts]
        for part, own in zip(self.parts, found, strict=True):
            if (seen := part.seen(cells)).any():
                own[seen] = part.family.whitened_scores(part.values(cells)[seen], part.vector)
        return np.hstack(found)

    def of_class(self, cells: Array) -> Population:
        """The population of some rows, kept off the edge of each family by the whole table's."""
        parts = []
        for whole in self.parts:
            count = int(whole.seen(cells).sum())
            own = whole.fitted(cells) if count > len(whole.columns) else whole
            with np.errstate(all="ignore"):
                information = own.family.fisher_information(np.array([own.vector, whole.vector]))
            # A category unseen in a class, or a constant column, would be infinitely telling.
            if not (np.diagonal(information[0]) < 1e8 * np.diagonal(information[1])).all():
                own = replace(own, vector=(count * own.vector + whole.vector) / (count + 1))
            parts.append(own)
        return replace(self, parts=parts)


def _by_column(
    rows: Individuals, within: Any, z_scores: bool
) -> tuple[Individuals, list[Part], list[str]]:
    stated = _stated(rows.labels, within)
    rows = rows.as_categories(at for at, family in stated.items() if isinstance(family, str))
    parts, unused, inferred = [], [], dict[str, list[str]]()
    for column, name in enumerate(rows.labels):
        family = stated.get(column)
        if not isinstance(family, Family):
            family = _inferred(rows, column, z_scores)
            if family is not None:
                inferred.setdefault(type(family).__name__, []).append(name)
        elif column in rows.levels and not isinstance(family, Categorical):
            raise InputError(f"Column {name!r} holds categories, so it cannot be {family!r}.")
        if family is None:
            unused.append(name)
        else:
            parts.append(Part(name, family, [column], np.empty(0)))
    if not parts:
        raise InputError(f"No column varies over the {len(rows.cells):,} sample rows.")
    notes = [f"Taken as {kind}: {listed(names)}." for kind, names in inferred.items()]
    notes += [f"Set aside, as constant or as names: {listed(unused)}."] * bool(unused)
    return rows, parts, notes


def _stated(labels: Labels, within: Any) -> dict[int, Any]:
    if within is None or (isinstance(within, str) and within == "columns"):
        return {}
    given = within.factors if isinstance(within, Product) else within
    if isinstance(given, Family):
        given = dict.fromkeys(labels, given)
    if not isinstance(given, Mapping) or not all(
        own == "category" or (isinstance(own, Family) and not own.takes_vectors)
        for own in given.values()
    ):
        raise InputError(
            "within= takes a family, or a dict from columns to families of one variable "
            'or to "category".'
        )
    names = as_labels(given)
    if isinstance(within, Product) and len(names) == len(labels) and not shared(names, labels):
        names = labels
    return dict(zip(_places(names, labels), given.values(), strict=True))


def _places(names: Labels, among: Labels) -> list[int]:
    found = positions(names, among)
    if (found < 0).any():
        raise InputError(f"There is no column {listed(np.array(names)[found < 0])}.")
    return found.tolist()


def _inferred(rows: Individuals, column: int, z_scores: bool) -> Family | None:
    values = rows.cells[:, column]
    values = values[values == values]
    if not len(values) or not np.ptp(values):
        return None
    if column in rows.levels:
        count = len(rows.levels[column])
        is_name = count > MOST_COLUMN_LEVELS or (count == len(values) and count > 5)
        return None if is_name else Categorical(count)
    if z_scores:
        unit = np.ptp(values)  # or squares could overflow
        return Normal(sd=float(unit * (values / unit).std()))
    # Years and grams are whole numbers too: counts are small, and vary as counts do.
    small = Poisson.values.holds(values).all() and values.mean() <= 50
    if small and 0.5 < values.var() / values.mean() < 2:
        return Poisson()
    return Normal()
