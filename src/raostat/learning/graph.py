"""Steps 1 and 2 of the paper: the graph that joins rows near in Hellinger distance."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from raostat.learning.neighbors import nearest, products, squared_norms
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import whole_number


@dataclass(frozen=True)
class Nearest:
    """Joins two rows if either is among the other's ``n_neighbors`` nearest.

    Examples:
        >>> import raostat as rs
        >>> rs.learn_manifold(rs.hardy_weinberg().sample(30, rng=1), graph=rs.Nearest(5)).dim
        1
    """

    n_neighbors: int

    def __post_init__(self) -> None:
        count = whole_number(self.n_neighbors, "The number of neighbors")
        object.__setattr__(self, "n_neighbors", count)

    def __str__(self) -> str:
        return f"{self.n_neighbors} nearest neighbors"

    def pairs(self, points: Any) -> tuple[Array, Array]:
        """The two ends of every edge, some of which join a row to itself."""
        found, _ = nearest(points, points, min(self.n_neighbors + 1, points.shape[0]))
        return np.repeat(np.arange(len(found)), found.shape[1]), found.ravel()


@dataclass(frozen=True)
class Radius:
    """Joins two rows if their Hellinger distance is at most ``epsilon``.

    Examples:
        >>> import raostat as rs
        >>> rs.learn_manifold(rs.hardy_weinberg().sample(30, rng=1), graph=rs.Radius(0.8)).dim
        1
    """

    epsilon: float

    def __post_init__(self) -> None:
        if not isinstance(self.epsilon, Real) or not 0 < self.epsilon < np.inf:
            raise InputError(f"The radius must be a positive number, not {self.epsilon!r}.")
        object.__setattr__(self, "epsilon", float(self.epsilon))

    def __str__(self) -> str:
        return f"rows within Hellinger distance {self.epsilon:g}"

    def pairs(self, points: Any) -> tuple[Array, Array]:
        """The two ends of every edge, some of which join a row to itself."""
        norms, limit = squared_norms(points), self.epsilon**2 / 4 + 1e-15
        close = [
            _squared_distances(points, norms, rows) <= limit
            for rows in row_blocks(len(norms), len(norms))
        ]
        first, second = np.nonzero(np.vstack(close))
        return first, second


class Links(NamedTuple):
    """Symmetric edge lengths, laid out as in a CSR array. SciPy's is slow to import."""

    indptr: Array
    indices: Array
    data: Array


def connected_graph(points: Any, rule: Nearest | Radius) -> tuple[Links, tuple[str, ...]]:
    """The graph, with a loop at each vertex, and a note if pieces had to be joined."""
    size = points.shape[0]
    first, second = (np.append(own, np.arange(size)) for own in rule.pairs(points))
    pieces, longest = 0, 0.0
    while True:
        pairs = np.sort(np.append(first * size + second, second * size + first))
        starts, ends = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], size)
        indptr = starts.searchsorted(np.arange(size + 1))
        piece = _pieces(indptr, ends)
        pieces = pieces or int(np.sum(piece == np.arange(size)))
        if not piece.any():
            break
        bridges = _bridges(points, piece)
        longest = max(longest, _lengths(points, *bridges).max())
        first, second = np.append(first, bridges[0]), np.append(second, bridges[1])
    links = Links(indptr, ends, _lengths(points, starts, ends))
    note = (
        f"The graph fell into {pieces:,} pieces, which were joined where they come nearest "
        f"(the longest bridge has Hellinger length {longest:.3g})."
    )
    return links, (note,) if pieces > 1 else ()


def _pieces(indptr: Array, ends: Array) -> Array:
    """The least vertex that each can reach. Each piece joins its least neighbor until none can."""
    piece = np.arange(len(indptr) - 1)
    while (least := np.minimum.reduceat(piece[ends], indptr[:-1])).any() and (least < piece).any():
        np.minimum.at(piece, piece.copy(), least)
        while (piece[piece] < piece).any():
            piece = piece[piece]
    return least


def _bridges(points: Any, piece: Array) -> tuple[Array, Array]:
    """Each piece's shortest edge to another: a round of Borůvka's spanning tree."""
    norms = squared_norms(points)
    partners, gaps = np.empty(len(piece), np.intp), np.empty(len(piece))
    for rows in row_blocks(len(piece), len(piece)):
        squares = _squared_distances(points, norms, rows)
        squares[piece[rows, None] == piece] = np.inf
        partners[rows], gaps[rows] = squares.argmin(axis=1), squares.min(axis=1)
    order = np.argsort(gaps, kind="stable")
    best = order[np.unique(piece[order], return_index=True)[1]]
    return best, partners[best]


def _squared_distances(points: Any, norms: Array, rows: slice) -> Array:
    return norms[rows, None] + norms - 2 * products(points[rows], points)


def _lengths(points: Any, first: Array, second: Array) -> Array:
    # From differences, as inner products lose the digits of short edges.
    blocks = row_blocks(len(first), points.size // points.shape[0], 2**15)
    squares = [squared_norms(points[first[part]] - points[second[part]]) for part in blocks]
    return 2 * np.sqrt(np.concatenate(squares))
