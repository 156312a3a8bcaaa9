"""A family learnt from reference rows, as a model to test within."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.geometry.sphere import arc_length
from raostat.learning.alternatives import about_null, about_pool, ring_radius
from raostat.learning.denoise import denoise
from raostat.learning.denoised import Denoised
from raostat.learning.fitting import most_likely_members, nearest_members
from raostat.learning.graph import Nearest, Radius
from raostat.learning.holdout import matching_rows
from raostat.learning.mapping import Map, draw_map
from raostat.learning.ordering import category_ranks, fingerprints
from raostat.learning.placement import Placement
from raostat.learning.recipe import Recipe
from raostat.learning.saving import save_manifold
from raostat.learning.tolerance import tolerance_of
from raostat.models.base import CountModel, Model, Prior, Tolerance
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.lines import as_html, as_text
from raostat.runtime.parallel import serial_blas
from raostat.spaces.base import Alternatives, SampleSpace

REFERENCE = "the reference"


@dataclass(frozen=True, eq=False)
class Members:
    """A manifold's points. Most statistics need only one of their two forms."""

    find_probabilities: Callable[[], Array]
    find_positions: Callable[[], Array]

    @cached_property
    def probabilities(self) -> Array:
        return self.find_probabilities()

    @cached_property
    def positions(self) -> Array:
        return self.find_positions()

    def __getitem__(self, rows: Array) -> Members:
        return Members(lambda: self.probabilities[rows], lambda: self.positions[rows])


@dataclass(eq=False, repr=False)
class Manifold(CountModel, Prior):
    """What `learn_manifold` returns. Pass it to a test as ``within=``.

    Attributes:
        reference: The table that it was learnt from.

    Examples:
        >>> import raostat as rs
        >>> manifold = rs.learn_manifold(rs.spherical().sample(100, rng=0))
        >>> manifold.dim, manifold.embedding.shape
        (2, (100, 2))
    """

    reference: Table
    space: SampleSpace
    recipe: Recipe = field(default_factory=Recipe)
    default_statistic = "averaged-likelihood"
    columns = "categories"  # what the summary calls them

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"the family learnt from {len(self.reference):,} reference rows"

    @cached_property
    def denoised(self) -> Denoised:
        """The denoised rows."""
        return denoise(self.reference)

    @cached_property
    def ranks(self) -> Array:
        return category_ranks(self.reference)

    @cached_property
    def tolerance(self) -> Tolerance:
        return tolerance_of(self.denoised.sketch)

    @cached_property
    def map(self) -> Map:
        """The paper's representation. The default p-value does not need it."""
        ranks = self.ranks if self.recipe.graph else None
        with serial_blas():
            return draw_map(self.mapped_rows, ranks, self.recipe)

    @property
    def mapped_rows(self) -> Any:
        """Root densities as the map sees them: raw under a named graph, as in the paper."""
        if self.recipe.graph is None:
            return self.denoised.coordinates
        shares = self.reference.values / self.reference.sizes[:, None]
        return np.sqrt(shares) if isinstance(shares, np.ndarray) else shares.tocsr().sqrt()

    @property
    def dim(self) -> int:
        """The number of coordinates on the map."""
        return self.embedding.shape[1]

    @property
    def embedding(self) -> Array:
        """Each reference row's position, shape (m, dim), in units of information distance."""
        return self.map.embedding

    @property
    def stress(self) -> float:
        """``sum w (d - delta)² / sum w delta²``, for map distances d and path lengths delta."""
        return self.map.stress

    @property
    def graph(self) -> Nearest | Radius:
        """The rule that joined the rows, whether given or chosen."""
        return self.map.graph

    @property
    def placement(self) -> Placement:
        """The rule that places samples, whether given or chosen."""
        return self.map.placement

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, merged or joined."""
        return (*self.reference.notes, *self.map.notes)

    def stress_by_dimension(self) -> dict[int, float]:
        """The unweighted stress of up to 64 evenly spread rows, in each dimension."""
        return self.map.stress_by_dimension()

    def place(self, samples: Any) -> Array:
        """Positions of samples or distributions: shape (dim,) for one, (count, dim) for a table."""
        table = self.space.distributions(**{"the sample": samples})[0]
        positions = self.locate(table.values).positions
        return positions[0] if table.single else positions

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load_manifold` reads: NumPy arrays and a JSON header, no pickle."""
        save_manifold(path, self.reference, self.space, self.recipe, self.denoised, self.map)

    def seen(self, samples: Any, null: Array | None = None) -> Array:
        rows = matching_rows(self.reference, samples, self.ranks, null)
        return np.where(rows < 0, -1, self.copies[rows]) if rows.max() >= 0 else rows

    def without(self, seen: Array) -> Model:
        if not (seen >= 0).any():
            return self
        kept = self.unseen(seen)
        if len(kept) < 2:
            return Simplex(self.space)
        return type(self)(self.reference.take(kept), self.space, self.recipe.of_rows(kept))

    def unseen(self, seen: Array) -> Array:
        """The reference rows that `without` keeps."""
        return np.flatnonzero(~np.isin(self.copies, seen))

    @cached_property
    def copies(self) -> Array:
        """A number for each row, shared by its copies and the same in any order of the table."""
        return np.unique(fingerprints(self.reference, self.ranks), return_inverse=True)[1]

    def alternatives(self, centre: Array, size: float, share: float) -> Alternatives:
        denoised, radius = self.denoised, ring_radius(size)
        if share:
            return about_pool(denoised.sketch, centre, radius, share)
        find = partial(about_null, denoised, centre, radius)
        return denoised.remembered((centre.tobytes(), radius), find)

    def locate(self, distributions: Array) -> Members:
        return Members(lambda: distributions, lambda: self._positions(distributions, exact=True))

    def nearest_null(self, distribution: Array) -> Array:
        return distribution

    def degrees_of_freedom(self, null: Array) -> int:
        return self.dim

    def probabilities(self, points: Members) -> Array:
        return points.probabilities

    def maximum_likelihood(self, samples: Array) -> Members:
        return self.locate(most_likely_members(self.denoised.sketch, samples))

    def minimum_hellinger(self, samples: Array) -> Members:
        return Members(
            lambda: nearest_members(self.denoised.sketch, samples),
            lambda: self._positions(normalised(samples)),
        )

    def information_distance(self, first: Members, second: Members) -> Array:
        gaps = first.positions - second.positions
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))

    def effect_size(self, first: Members, second: Members) -> Array:
        # No path is shorter than the direct one, though a map can make it look so.
        direct = arc_length(self.hellinger_distance(first, second))
        return np.maximum(self.information_distance(first, second), direct)

    def _positions(self, distributions: Array, exact: bool = False) -> Array:
        roots = np.sqrt(distributions)
        return self.map.place(roots if self.recipe.graph else roots @ self.denoised.basis.T, exact)

    def summary(self) -> list[tuple[str, str]]:
        """Pairs of a label and its text."""
        table = self.reference
        noise = "with sampling noise" if self.denoised.noisy else "taken as exact"
        return [
            ("Reference", f"{len(table):,} rows by {table.width:,} {self.columns}"),
            ("Rows", noise),
            ("Dimension", f"{self.dim} (stress {self.stress:.2g})"),
            ("Graph", f"{self.graph}, {self.map.n_edges:,} edges"),
            ("Placement", str(self.placement)),
            *(("Note", note) for note in self.notes),
        ]

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        return as_html(self.summary())
