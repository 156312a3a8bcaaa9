"""Step 5: where a distribution goes on the map, given its nearest rows."""

from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.limits import whole_number


@dataclass(frozen=True)
class Placement:
    """What ``placement=`` takes."""

    n_neighbors: int

    def __post_init__(self) -> None:
        count = whole_number(self.n_neighbors, "The number of neighbors", most=1000)
        object.__setattr__(self, "n_neighbors", count)

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()} of the {self.n_neighbors} nearest rows"

    def place(self, positions: Array, copies: Array, found: Array, squares: Array) -> Array:
        """Coordinates, shape (count, dim).

        Args:
            positions: Of every vertex, shape (vertices, dim).
            copies: The rows that each vertex stands for.
            found: The nearest vertices, nearest first, shape (count, l).
            squares: Squared Hellinger distances to them, up to a constant in each row.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Centroid(Placement):
    """The mean position of the ``n_neighbors`` nearest rows, as in the paper's Example 4.

    Examples:
        >>> import raostat as rs
        >>> rows = rs.hardy_weinberg().sample(30, rng=1)
        >>> rs.learn_manifold(rows, dim=1, placement=rs.Centroid(3)).place([[3, 9, 8]]).shape
        (1, 1)
    """

    n_neighbors: int = 3

    def place(self, positions: Array, copies: Array, found: Array, squares: Array) -> Array:
        wanted = min(self.n_neighbors, int(copies.sum()))
        total, left = np.zeros((len(found), positions.shape[1])), np.full(len(found), wanted)
        for vertices in found.T:
            taken = np.minimum(copies.take(vertices), left)
            total += positions.take(vertices, axis=0) * taken[:, None]
            left -= taken
        return total / wanted


@dataclass(frozen=True)
class Projection(Placement):
    """The point that best keeps the distances to the ``n_neighbors`` nearest rows.

    With their centred positions ``Z`` and squared Hellinger distances ``h²``, the offset from
    their mean is ``(Z'Z)⁻¹ Z' (|z|² - h²) / 2`` (Gower 1968): for two rows on a line, the law of
    cosines. It takes one more neighbor than the map has dimensions.

    Examples:
        >>> import raostat as rs
        >>> rows = rs.hardy_weinberg().sample(30, rng=1)
        >>> rs.learn_manifold(rows, dim=1, placement=rs.Projection(2)).place([[3, 9, 8]]).shape
        (1, 1)
    """

    def place(self, positions: Array, copies: Array, found: Array, squares: Array) -> Array:
        near = positions[found]
        middle = near.mean(axis=1)
        near -= middle[:, None]
        norms = np.einsum("ijk,ijk->ij", near, near)
        excess = norms - squares
        excess -= excess.mean(axis=1, keepdims=True)
        # The ridge only settles directions that the neighbors do not span.
        ridge = 1e-9 * norms.sum(axis=1)[:, None, None] + 1e-20
        across = near.transpose(0, 2, 1)
        gram = across @ near + ridge * np.eye(near.shape[2])
        return middle + np.linalg.solve(gram, across @ excess[..., None])[..., 0] / 2
