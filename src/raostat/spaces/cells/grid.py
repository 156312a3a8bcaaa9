"""The space that turns raw samples into counts, and distributions into probabilities."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from raostat.data.distributions import Distribution, as_distributions
from raostat.data.kinds import holds_distributions, is_distribution
from raostat.data.labels import Labels
from raostat.data.measurements import Measurements, as_measurements, unnamed
from raostat.data.tables import Table
from raostat.laws.base import Split
from raostat.runtime.archives import require
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_VARIABLES, check_shape
from raostat.spaces.base import Alternatives, Null, SampleSpace
from raostat.spaces.categories import Categories
from raostat.spaces.cells.edges import Edges, normal_cdf, normal_score
from raostat.spaces.cells.masses import cell_masses, cell_of
from raostat.spaces.cells.merging import merged
from raostat.spaces.cells.placing import WILD, null_cells
from raostat.spaces.cells.ranges import range_labels, telling_cuts
from raostat.spaces.cells.tilts import plausible_tilts
from raostat.spaces.rounding.matching import recorded_alike

RULED_OUT = "outside the null's values"
# Distributions that are not a null are integrated finely enough for a sample of this size.
NOMINAL_SIZE = 50


@dataclass(frozen=True, eq=False)
class Cells(SampleSpace):
    """A grid of cells that covers every value of one to three variables.

    Tables have a column for each cell, and a last one for values that the null rules out, or
    all but does.

    Attributes:
        edges: The increasing cuts along each variable.
        tails: Whether a reference left the first and last cell of each variable all but empty.
        names: Of the variables, if they have any.
    """

    edges: Edges
    tails: Array | None = None
    names: Labels = ()
    binned = True

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Cells:
        """The inverse of `header`."""
        cuts = tuple(np.array(own, dtype=float) for own in header["edges"])
        names = tuple(map(str, header.get("names", ())))
        require(1 <= len(cuts) <= MAX_VARIABLES and len(names) in (0, len(cuts)))
        for own in cuts:
            require(own.ndim == 1 and len(own) and (np.diff(own, append=np.inf) > 0).all())
        tails = header["tails"] and np.array(header["tails"], bool).reshape(len(cuts), 2)
        return cls(cuts, tails, names)

    def header(self) -> dict[str, Any]:
        edges = [cuts.tolist() for cuts in self.edges]
        tails = np.asarray(self.tails).tolist()
        return {"kind": "cells", "edges": edges, "tails": tails, "names": list(self.names)}

    def knowing(self, reference: Table) -> Cells:
        """The same cells, able to tell when an input lies beyond their reference."""
        margins = self.margins(normalised(reference.values).mean(axis=0))
        return replace(self, tails=np.array([margin[[0, -1]] < 0.05 for margin in margins]))

    @property
    def variables(self) -> int:
        """Values in one observation."""
        return len(self.edges)

    axes = variables

    @property
    def shape(self) -> tuple[int, ...]:
        """Cells along each variable."""
        return tuple(len(cuts) + 1 for cuts in self.edges)

    @property
    def width(self) -> int:
        """Columns of a table."""
        return int(np.prod(self.shape)) + 1

    @cached_property
    def labels(self) -> Labels:
        """Such as "12.5 to 14", or "under 3 × 12.5 to 14" for two variables."""
        return (*map(" × ".join, product(*map(range_labels, self.edges))), RULED_OUT)

    def samples(self, data: Any, name: str) -> Table:
        if isinstance(data, Table) and data.columns == self.labels:
            return data
        raw = self._raw(data, name)
        return self._counted(cell_of(self.edges, np.concatenate(raw.samples)), raw, name)

    def against(self, observed: Any, null: Any) -> tuple[Table, Null]:
        if not is_distribution(null):
            raise InputError(
                "The null of measurements is one distribution, such as scipy.stats.norm(0, 1). "
                "To compare with a raw sample, use two_sample_test; with several, control_test."
            )
        raw, law = self._raw(observed, "the sample"), Distribution(null, "the null")
        masses = self._masses(law, max(int(raw.sizes.max()), NOMINAL_SIZE))
        self._check_reach(masses, "the null", least=0.5)
        cells, wild, edges, rounding = null_cells(self.edges, raw, law)
        notes = list(rounding)
        if masses.max() > 0.5 and not law.discrete:
            notes.append(
                f"Most of the null lies in one cell, {self.labels[masses.argmax()]}, "
                "inside which no departure can show."
            )
        if edges[0] is not self.edges[0]:
            masses = Cells(edges)._masses(law, NOMINAL_SIZE)
            masses[1:-2] *= np.diff(edges[0]) > 0
        # Only cells that were cut for a null of one variable reach its furthest tails.
        if wild.any() and (self.variables > 1 or self.tails is not None):
            masses[-1] = WILD / raw.sizes.max() * (cells >= 0).all()
            masses, cells = normalised(masses), np.where(wild, -1, cells)
            notes.append(
                f"Values so far out that the null gives a sample under {WILD:g} chance of one "
                f"were counted as {RULED_OUT}."
            )
        baseline = Null(masses, law.description, tuple(notes), raw)
        return self._counted(cells % self.width, raw, "the sample"), baseline

    def together(self, first: Any, second: Any, names: tuple[str, str]) -> tuple[Table, Table]:
        if not isinstance(first, Table) and not isinstance(second, Table):
            first, second = recorded_alike(self._raw(first, names[0]), self._raw(second, names[1]))
        tables = self.samples(first, names[0]), self.samples(second, names[1])
        pool = normalised(tables[0].values.sum(axis=0) + tables[1].values.sum(axis=0))
        self._check_reach(pool, f"{names[0]} and {names[1]}", least=0.9)
        return tables

    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        return Categories().split(first, second)

    def distributions(self, **given: Any) -> list[Table]:
        return [self._probabilities(data, name) for name, data in given.items()]

    def alternatives(self, centre: Array, size: float) -> Alternatives:
        return plausible_tilts(self, centre, size)

    def merged(self, masses: Array, sizes: Array, *tables: Array) -> list[Array]:
        return merged(self.shape, masses, sizes, *tables)

    def contents(self, samples: Any) -> str:
        return "measurements"

    def margins(self, masses: Array) -> list[Array]:
        """Along each variable, the totals of a row of a table."""
        grid, axes = masses[:-1].reshape(self.shape), set(range(self.variables))
        return [grid.sum(axis=tuple(axes - {axis})) for axis in range(self.variables)]

    def ranges(self, observed: Array, expected: Array) -> tuple[Array, Labels]:
        """Ranges that tell how one sample's counts depart from the expected, and their labels.

        The first result has shape (ranges, width), and is 1 where a cell is in a range. Each
        variable is cut into a few ranges, so with several variables they overlap. Two variables
        whose relation departs from the expected add their four quadrants.
        """
        sides, prefixes = [], [f"{name} " for name in self.names or unnamed(self.variables)]
        for axis, margins in enumerate(zip(*map(self.margins, (observed, expected)), strict=True)):
            sides += self._sides(
                axis, telling_cuts(*margins), prefixes[axis] * (self.variables > 1)
            )
        halves = [
            self._sides(axis, np.abs(2 * own.cumsum()[:-1] - own.sum()).argmin()[None] + 1, prefix)
            for axis, (own, prefix) in enumerate(zip(self.margins(expected), prefixes, strict=True))
        ]
        for pair in combinations(halves, 2):
            quadrants = [(a & b, f"{one} and {two}") for (a, one), (b, two) in product(*pair)]
            cells = np.array([inside for inside, _ in quadrants])
            seen, usual = cells @ observed + 0.5, cells @ expected + 0.5
            # Woolf's test of the log odds ratio, at two standard errors.
            if (np.log(seen / usual) @ [1, -1, -1, 1]) ** 2 > 4 * (1 / seen).sum():
                sides += quadrants
        if observed[-1]:
            sides.append((np.arange(self.width) == self.width - 1, RULED_OUT))
        return np.array([inside for inside, _ in sides], float), tuple(label for _, label in sides)

    def places(self, axis: int) -> Array:
        """Each column's cell along one variable, and -1 for the last column."""
        return np.append(np.indices(self.shape)[axis], -1)

    def contrasts(self, masses: Array, degree: int, tails: float = 1) -> tuple[Array, Array]:
        """Polynomials of the cells, orthonormal and of mean 0 under ``masses``, and their degrees.

        They are polynomials in each variable's ranks. As ``tails`` grows they come to be in its
        normal scores, which gives the tails more room. The first result has shape (count, width).
        """
        powers = []
        for margin in map(normalised, self.margins(masses)):
            ranks = (margin.cumsum() - margin / 2).clip(1e-5, 1 - 1e-5)
            ranks = ranks if tails == 1 else normal_cdf(normal_score(ranks) / tails)
            powers.append(np.polynomial.legendre.legvander(2 * ranks - 1, degree).T)
        orders = sorted(product(range(degree + 1), repeat=self.variables), key=sum)
        found, degrees = np.zeros((0, self.width)), []
        for order in (order for order in orders if sum(order) <= degree):
            term: Array = np.ones(())
            for table, power in zip(powers, order, strict=True):
                term = np.multiply.outer(term, table[power])
            term = np.append(term, 0)
            length = masses @ term**2
            for _ in range(2):  # again, for what rounding left
                term -= (found @ (masses * term)) @ found
            # Few distinct values carry only a few polynomials.
            if masses @ term**2 > 1e-8 * length + 1e-20:
                found = np.vstack([found, term / np.sqrt(masses @ term**2)])
                degrees.append(sum(order))
        return found[1:], np.array(degrees[1:], int)

    def _sides(self, axis: int, starts: Array, prefix: str) -> list[tuple[Array, str]]:
        """The ranges of a variable that start at these cells: their columns and their labels."""
        groups = np.append(0, starts).searchsorted(self.places(axis), "right") - 1
        labels = range_labels(self.edges[axis], starts - 1)
        return [(groups == group, prefix + label) for group, label in enumerate(labels)]

    def _raw(self, data: Any, name: str) -> Measurements:
        if holds_distributions(data):
            raise InputError(
                f"Expected raw observations as {name}, not a distribution. To test a sample "
                "against a distribution, use one_sample_test(sample, distribution)."
            )
        return as_measurements(data, self.variables, name, self.names)

    def _counted(self, cells: Array, raw: Measurements, name: str) -> Table:
        check_shape(len(raw), self.width, len(raw) * self.width, name)
        slots = cells + np.repeat(np.arange(len(raw)) * self.width, raw.sizes)
        counts = np.bincount(slots, minlength=len(raw) * self.width).reshape(len(raw), -1)
        return Table(counts, raw.rows, self.labels, raw.single, raw.notes)

    def _masses(self, law: Distribution, size: int) -> Array:
        if law.variables != self.variables:
            raise InputError(
                f"Expected {self.variables} measured variables in {law.name}, not {law.variables}."
            )
        return np.append(cell_masses(self.edges, law, size), 0)

    def _probabilities(self, data: Any, name: str) -> Table:
        if not holds_distributions(data):
            counts = self.samples(data, name)
            return Table(normalised(counts.values), counts.rows, self.labels, counts.single)
        members, rows = as_distributions(data, name)
        values = np.array([self._masses(member, NOMINAL_SIZE) for member in members])
        return Table(values, rows, self.labels, single=is_distribution(data))

    def _check_reach(self, masses: Array, name: str, least: float) -> None:
        """Refuse what lies beyond the cells, where no departure could show."""
        if self.tails is None:
            return
        for margin, cuts, kept in zip(self.margins(masses), self.edges, self.tails, strict=True):
            if (kept & (margin[[0, -1]] > least)).any():
                raise InputError(
                    f"Most of {name} lies outside the values of the reference, which run from "
                    f"about {cuts[0]:.3g} to {cuts[-1]:.3g}. Check the units, or leave out within=."
                )
