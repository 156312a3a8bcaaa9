"""The space that turns raw samples into counts, and distributions into probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from raostat.data.distributions import Distribution, as_distributions
from raostat.data.kinds import holds_distributions, is_distribution
from raostat.data.measurements import as_measurements
from raostat.data.tables import Labels, Table
from raostat.laws.samples import Split
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.limits import check_shape
from raostat.spaces.base import Alternatives, Null, SampleSpace
from raostat.spaces.categories import Categories
from raostat.spaces.cells.edges import Edges, check_variables, normal_cdf, normal_score
from raostat.spaces.cells.masses import cell_masses, cell_of
from raostat.spaces.cells.rounding import null_cells
from raostat.spaces.cells.tilts import smooth_tilts

RULED_OUT = "outside the null's values"
# Distributions that are not a null are integrated finely enough for a sample of this size.
NOMINAL_SIZE = 200
# Along each variable, by their number: the ranges in which a result is explained.
GROUPS = {1: 5, 2: 3, 3: 2}


@dataclass(frozen=True, eq=False)
class Cells(SampleSpace):
    """A grid of cells that covers every value of one to three variables.

    Tables have a column for each cell, and a last one for values that the null rules out.

    Attributes:
        edges: The increasing cuts along each variable.
        tails: Whether a reference left the first and last cell of each variable all but empty.
    """

    edges: Edges
    tails: Array | None = None
    ordered = True

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Cells:
        """The cells of a saved manifold."""
        cuts = tuple(np.array(own, dtype=float) for own in header["edges"])
        check_variables(len(cuts), "the manifold")
        for own in cuts:
            if own.ndim != 1 or not len(own) or not (np.diff(own, append=np.inf) > 0).all():
                raise InputError("The edges of the manifold's cells do not increase.")
        return cls(cuts, np.array(header["tails"], bool).reshape(len(cuts), 2))

    def header(self) -> dict[str, Any]:
        """What a saved manifold keeps, as plain values."""
        edges = [cuts.tolist() for cuts in self.edges]
        return {"kind": "cells", "edges": edges, "tails": np.asarray(self.tails).tolist()}

    def knowing(self, reference: Table) -> Cells:
        """The same cells, able to tell when an input lies beyond their reference."""
        margins = self.margins(normalised(reference.values).mean(axis=0))
        return Cells(self.edges, np.array([margin[[0, -1]] < 0.05 for margin in margins]))

    @property
    def variables(self) -> int:
        """Values in one observation."""
        return len(self.edges)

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
        return (*map(" × ".join, product(*map(_ranges, self.edges))), RULED_OUT)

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
        cells, step = null_cells(self.edges, raw.samples, law, self._spreads(masses))
        notes = [f"Values were read as rounded, in steps of {step:.3g}."] if step else []
        if masses.max() > 0.5 and not law.discrete:
            notes.append(
                f"Most of the null lies in one cell, {self.labels[masses.argmax()]}, "
                "inside which no departure can show."
            )
        baseline = Null(masses, law.description, tuple(notes))
        return self._counted(cells % self.width, raw, "the sample"), baseline

    def together(self, first: Any, second: Any, names: tuple[str, str]) -> tuple[Table, Table]:
        tables = self.samples(first, names[0]), self.samples(second, names[1])
        pool = normalised(tables[0].values.sum(axis=0) + tables[1].values.sum(axis=0))
        self._check_reach(pool, f"{names[0]} and {names[1]}", least=0.9)
        return tables

    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        return Categories().split(first, second)

    def distributions(self, **given: Any) -> list[Table]:
        return [self._probabilities(data, name) for name, data in given.items()]

    def alternatives(self, centre: Array, size: float) -> Alternatives:
        return smooth_tilts(self, centre, size)

    def margins(self, masses: Array) -> list[Array]:
        """Along each variable, the totals of a row of a table."""
        grid, axes = masses[:-1].reshape(self.shape), set(range(self.variables))
        return [grid.sum(axis=tuple(axes - {axis})) for axis in range(self.variables)]

    def coarsened(self, masses: Array) -> tuple[Array, Labels]:
        """A few broad ranges of about equal mass: each cell's range, and their labels."""
        count, codes, kept = GROUPS[self.variables], np.zeros((), int), []
        for margin, cuts in zip(map(normalised, self.margins(masses)), self.edges, strict=True):
            groups = (count * (margin.cumsum() - margin / 2)).astype(int).clip(max=count - 1)
            changes = np.diff(groups) > 0
            changes[len(cuts) // 2] |= not changes.any()
            kept.append(cuts[changes])
            codes = np.add.outer(codes * (changes.sum() + 1), np.append(0, changes.cumsum()))
        return np.append(codes, codes.max() + 1), Cells(tuple(kept)).labels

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

    def _raw(self, data: Any, name: str) -> Any:
        if holds_distributions(data):
            raise InputError(
                f"Expected raw observations as {name}, not a distribution. To test a sample "
                "against a distribution, use one_sample_test(sample, distribution)."
            )
        return as_measurements(data, self.variables, name)

    def _counted(self, cells: Array, raw: Any, name: str) -> Table:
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

    def _spreads(self, masses: Array) -> Array:
        """The null's width along each variable, from its 10th to its 90th percentile."""
        ends = [
            np.interp([0.1, 0.9], margin.cumsum()[:-1], cuts)
            for margin, cuts in zip(self.margins(masses), self.edges, strict=True)
        ]
        return np.array([high - low or 1.0 for low, high in ends])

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


def _ranges(cuts: Array) -> list[str]:
    gaps = np.minimum(np.diff(cuts, prepend=-np.inf), np.diff(cuts, append=np.inf))
    sizes = np.maximum(np.abs(cuts), 1e-300)
    # One digit more than tells an edge from its neighbors.
    digits = 2 + np.floor(np.log10(sizes)) - np.floor(np.log10(np.minimum(gaps, sizes)))
    shown = [
        f"{float(f'{cut:.{int(own)}g}'):.15g}" if own < 15 else repr(cut)
        for cut, own in zip(cuts.tolist(), digits, strict=True)
    ]
    return [f"up to {shown[0]}", *map(" to ".join, pairwise(shown)), f"over {shown[-1]}"]
