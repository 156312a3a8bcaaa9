"""The choices that shape the map, as users give them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raostat.data.labels import positions
from raostat.data.tables import Table
from raostat.learning.embedding import WEIGHTS
from raostat.learning.graph import Nearest, Radius
from raostat.learning.placement import Placement, Projection
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import whole_number

MOST_MAP_DIMENSIONS = 100


@dataclass(frozen=True)
class Recipe:
    """The paper's choices. None leaves one to the data.

    With ``weights`` of "given", ``pairs`` holds the weight of each two rows, shape (m, m).
    """

    dim: int | None = None
    graph: Nearest | Radius | None = None
    placement: Placement | None = None
    weights: str = "equal"
    pairs: Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.dim is not None:
            object.__setattr__(self, "dim", whole_number(self.dim, "dim", most=MOST_MAP_DIMENSIONS))
        if not isinstance(self.graph, Nearest | Radius | None):
            raise InputError(f"graph must be Nearest(k) or Radius(epsilon), not {self.graph!r}.")
        if not isinstance(self.placement, Placement | None):
            raise InputError(
                f"placement must be Centroid(l) or Projection(l), not {self.placement!r}."
            )
        if self.pairs is None and self.weights not in WEIGHTS:
            raise InputError(
                f"weights must be a matrix or one of {listed(WEIGHTS)}, not {self.weights!r:.40}."
            )
        if isinstance(self.placement, Projection) and self.placement.n_neighbors <= (self.dim or 1):
            raise InputError(
                f"Projection into {self.dim or 1} dimensions needs at least "
                f"{(self.dim or 1) + 1} neighbors, not {self.placement.n_neighbors}."
            )

    def of_rows(self, rows: Array) -> Recipe:
        """For a part of the table."""
        return self if self.pairs is None else replace(self, pairs=self.pairs[np.ix_(rows, rows)])


def checked_pairs(weights: Any, table: Table) -> Array:
    """A user's weights of pairs of a table's rows: in its order, and with a diagonal of 0."""
    from scipy.sparse.csgraph import connected_components

    try:
        pairs = np.array(weights.toarray() if hasattr(weights, "toarray") else weights, float)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.ndim != 2 or len(pairs) != pairs.shape[1]:
        raise InputError(f"weights must be a square matrix or one of {listed(WEIGHTS)}.")
    names = tuple(map(str, getattr(weights, "columns", ())))
    if table.rows and names != tuple(map(str, range(len(names)))):
        if ((order := positions(table.rows, names)) < 0).any():
            raise InputError(f"The weights do not name the row {table.rows[order.argmin()]!r}.")
        pairs = pairs[np.ix_(order, order)]
    if len(pairs) != len(table):
        raise InputError(f"The weights are for {len(pairs):,} rows, but there are {len(table):,}.")
    np.fill_diagonal(pairs, 0)  # where 1 / delta leaves infinities
    if not (np.isfinite(pairs) & (pairs >= 0)).all() or not np.allclose(pairs, pairs.T, atol=0):
        raise InputError("The weights must be finite, not negative, and symmetric.")
    if connected_components(pairs > 0, directed=False)[0] > 1:
        raise InputError("Zero weights cut some rows off from the rest, so they have no position.")
    return pairs
