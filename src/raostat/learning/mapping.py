"""The paper's map of a reference table: graph, paths, embedding and placement, in turn."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.learning.embedding import WEIGHTS, Stress, classical_scaling, embed, pivots
from raostat.learning.graph import Nearest, Radius, connected_graph
from raostat.learning.neighbors import nearest, squared_norms
from raostat.learning.ordering import random_weights
from raostat.learning.paths import compact_order, shortest_paths
from raostat.learning.placement import Placement, Projection
from raostat.learning.recipe import Recipe
from raostat.runtime.arrays import Array, dense, row_blocks

# Past the first number of distinct rows, the second are mapped and the rest are placed.
MOST_VERTICES, LANDMARKS = 5000, 3000
SURVEYED_DIMENSIONS = 8
# A dimension is added only if it removes this much stress: distances 5% wrong have 0.0025.
WORTHWHILE_STRESS = 0.0025


@dataclass(frozen=True, eq=False)
class Map:
    """Reference rows in Euclidean space.

    Attributes:
        embedding: The position of every row, shape (m, dim).
        vertices: The rows that were mapped, one for each set of copies.
        copies: How many rows each of those stands for.
        points: Their root densities, in the coordinates that the map was given.
        pivot_paths: Path lengths among a few of them, from which other dimensions are judged.
        graph: The rule that joined them.
        placement: The rule that places other distributions.
        n_edges: In the graph.
        raw_stress: ``sum w (d - delta)²`` over pairs of rows.
        stress: That, divided by ``sum w delta²``.
        notes: What was merged, joined or left to landmarks.
    """

    embedding: Array
    vertices: Array
    copies: Array
    points: Any
    pivot_paths: Array
    graph: Nearest | Radius
    placement: Placement
    n_edges: int
    raw_stress: float
    stress: float
    notes: tuple[str, ...]

    def place(self, roots: Any, exact: bool = False) -> Array:
        """Positions of root densities. With ``exact``, one that is a vertex stays on it."""
        count = min(self.placement.n_neighbors, len(self.vertices))
        found, gaps = nearest(roots, self.points, count)
        positions = self.embedding[self.vertices]
        placed = self.placement.place(positions, self.copies, found, 4 * gaps)
        if exact:
            same = gaps[:, 0] + squared_norms(roots) < 1e-13
            placed[same] = positions[found[same, 0]]
        return placed

    def stress_by_dimension(self) -> dict[int, float]:
        """Of the pivots, up to a few dimensions past the map's own."""
        dim = self.embedding.shape[1]
        most = min(max(dim + 3, 5), max(SURVEYED_DIMENSIONS, dim))
        return {own: _least_stress(self.pivot_paths, own) for own in range(1, most + 1)}


def draw_map(points: Any, ranks: Array | None, recipe: Recipe) -> Map:
    """The map of root densities, which are the rows of an array or a sparse array.

    ``ranks`` orders columns that are categories, so that their order in the table changes nothing.
    """
    marks = points @ random_weights(np.arange(points.shape[1]) if ranks is None else ranks)
    _, firsts, group, copies = np.unique(
        marks.round(9), return_index=True, return_inverse=True, return_counts=True
    )
    chosen, notes = np.arange(len(firsts)), []
    if len(firsts) < len(marks):
        notes.append(f"{len(marks) - len(firsts):,} rows repeat others, and add to their weight.")
    if len(firsts) > MOST_VERTICES:
        chosen = np.random.default_rng(0).choice(chosen, LANDMARKS, replace=False)
        notes.append(f"{LANDMARKS:,} landmark rows were mapped, and the rest placed among them.")
    chosen = chosen[compact_order(points[firsts[chosen]])]
    given = None if recipe.pairs is None else _between(recipe.pairs, group, chosen)
    drawn = _of_vertices(points[firsts[chosen]], copies[chosen], recipe, given)
    positions = np.empty((len(firsts), drawn.embedding.shape[1]))
    positions[chosen] = drawn.embedding
    rest = np.setdiff1d(np.arange(len(firsts)), chosen, assume_unique=True)
    for part in row_blocks(len(rest), 16):
        positions[rest[part]] = drawn.place(points[firsts[rest[part]]])
    return replace(
        drawn, embedding=positions[group], vertices=firsts[chosen], notes=(*notes, *drawn.notes)
    )


def _least_stress(paths: Array, dim: int) -> float:
    """The normalised stress of a few rows' path lengths in ``dim`` dimensions."""
    stress = Stress(paths, np.ones(len(paths)))
    return embed(stress, classical_scaling(paths, dim), rough=True)[1] / (stress.scale or 1)


def _between(pairs: Array, group: Array, chosen: Array) -> Array:
    """The weights of rows, summed between the chosen groups of copies."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))[chosen]
    sums = np.ascontiguousarray(members @ (members @ pairs).T)
    np.fill_diagonal(sums, 0)
    return sums


def _of_vertices(points: Any, copies: Array, recipe: Recipe, given: Array | None) -> Map:
    size = len(copies)
    if points.shape[1] <= 256:
        points = dense(points)
    graph = recipe.graph or Nearest(max(1, min(round(1.5 * np.log2(size)), size // 3 + 1)))
    links, notes = connected_graph(points, graph)
    paths = shortest_paths(links, points)
    among = paths[np.ix_(pivots(size), pivots(size))]
    dim = recipe.dim or _dimension(among, recipe.placement)
    stress = Stress(paths, copies)
    axes, value = embed(stress, classical_scaling(paths, dim))
    unit = 1.0 if given is None else given.max() or 1.0  # single precision has a short range
    if recipe.weights != "equal" and paths.any():
        power = WEIGHTS.get(recipe.weights, 0)
        stress = Stress(paths, copies, power, None if given is None else given / unit)
        axes, value = embed(stress, axes)
    return Map(
        embedding=_upright(axes.T, copies),
        vertices=np.arange(size),
        copies=copies,
        points=points,
        pivot_paths=among,
        graph=graph,
        placement=recipe.placement or Projection(min(4 * (dim + 1), size)),
        n_edges=(len(links.data) - size) // 2,
        raw_stress=value * unit,
        stress=value / (stress.scale or 1),
        notes=notes,
    )


def _dimension(paths: Array, placement: Placement | None) -> int:
    most = placement.n_neighbors - 1 if isinstance(placement, Projection) else SURVEYED_DIMENSIONS
    dim, stress = 1, _least_stress(paths, 1)
    while dim < min(most, SURVEYED_DIMENSIONS) and stress > WORTHWHILE_STRESS:
        higher = _least_stress(paths, dim + 1)
        if stress - higher < WORTHWHILE_STRESS:
            break
        dim, stress = dim + 1, higher
    return dim


def _upright(positions: Array, copies: Array) -> Array:
    """Centred on principal axes, with a fixed choice of signs, so that plots are comparable."""
    centred = positions - copies @ positions / copies.sum()
    turned = centred @ np.linalg.eigh(centred.T * copies @ centred)[1][:, ::-1]
    return turned * np.where(turned[0] > 0, -1, 1)
