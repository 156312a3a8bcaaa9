"""The built-in submodels, with closed forms where they exist."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from raostat.data.tables import Table, as_counts
from raostat.geometry.sphere import arc_length, great_circle, hellinger
from raostat.models.submodels.domains import Box, Shares
from raostat.models.submodels.submodel import Submodel
from raostat.runtime.arrays import Array, completed, normalised
from raostat.runtime.errors import InputError
from raostat.runtime.limits import whole_number
from raostat.runtime.ties import RELATIVE_TOLERANCE
from raostat.spaces.genotypes import Genotypes, count_alleles


def hardy_weinberg(alleles: int = 2, *, categories: Sequence[Any] | None = None) -> Submodel:
    """Genotypes under random mating: ``p_i²`` and ``2 p_i p_j``.

    Labels such as Aa, A/a, 11/12 or A|G are read in any order. Without labels, genotypes are in
    the order 11, 12, ..., 22, 23, ..., which is AA, Aa, aa for two alleles.
    The parameters are the frequencies of all alleles but the last.

    Examples:
        >>> import raostat as rs
        >>> rs.hardy_weinberg().probabilities([0.3])
        array([0.09, 0.42, 0.49])
    """
    return HardyWeinberg(whole_number(alleles, "The number of alleles", 2, 200), categories)


def spherical(
    fixed: Any = (0.09, 0.09, 0.09, 0.25),
    n_free: int = 3,
    *,
    categories: Sequence[Any] | None = None,
) -> Submodel:
    """The first categories have ``fixed`` probabilities, and ``n_free`` more share the rest.

    The parameters are the polar angles of the free categories' root probabilities. The defaults
    are Trosset and Priebe's Example 4: ``rho (cos t1 sin t2, sin t1 sin t2, cos t2)``.

    Examples:
        >>> import raostat as rs
        >>> rs.spherical([0.5], 2).probabilities([0.0])
        array([0.5, 0.5, 0. ])
    """
    shares = np.array(fixed, dtype=float, ndmin=1)
    if shares.ndim != 1 or not (shares >= 0).all() or shares.sum() >= 1:
        raise InputError("The fixed probabilities must be non-negative and sum to less than 1.")
    return _Spherical(shares, whole_number(n_free, "n_free", 2, 10_000), categories)


class _ScaledSimplex(Submodel):
    """A submodel with the geometry of a smaller simplex, stretched by a constant."""

    tie_tolerance = RELATIVE_TOLERANCE
    stretch: float

    def _shares(self, points: Array) -> Array:
        return completed(points).clip(0)

    def _points(self, shares: Array) -> Array:
        return shares[..., :-1]

    def information_distance(self, first: Array, second: Array) -> Array:
        return self.stretch * arc_length(hellinger(self._shares(first), self._shares(second)))

    def as_shares(self, points: Array) -> tuple[Array, float]:
        return self._shares(points), self.stretch**2

    def _is_quick(self, points: Array) -> bool:
        return True

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        return self._points(great_circle(self._shares(start)[0], self._shares(end)[0], times))


class HardyWeinberg(_ScaledSimplex):
    """What `hardy_weinberg` returns."""

    stretch = np.sqrt(2)
    # A last frequency of 0 is stored as 1 - (the rest), whose rounding shows in its square root.
    tie_tolerance = 1e-7

    def __init__(self, alleles: int, categories: Sequence[Any] | None) -> None:
        self.domain = Shares(np.tile([0.0, 1.0], (alleles - 1, 1)))
        self.first, self.second = np.triu_indices(alleles)
        self.orders = np.where(self.first == self.second, 1, 2)
        description = f"Hardy-Weinberg proportions for {alleles} alleles"
        self._describe(description, len(self.first), categories)
        if categories is None:
            self.space = Genotypes(self.width)

    def suited_to(self, observed: Any) -> tuple[Submodel, Table]:
        """The model of as many alleles as some genotypes show, and those genotypes."""
        table = as_counts(observed, "the sample")
        if self.dim > 1 or not isinstance(self.space, Genotypes):
            return self, table
        return hardy_weinberg(max(count_alleles(table, "the sample"), 2)), table

    def _members(self, points: Array) -> Array:
        shares = self._shares(points)
        return self.orders * shares[..., self.first] * shares[..., self.second]

    def _square(self, genotypes: Array) -> Array:
        matrices = np.empty((len(genotypes), self.dim + 1, self.dim + 1))
        matrices[:, self.first, self.second] = matrices[:, self.second, self.first] = genotypes
        return matrices

    def maximum_likelihood(self, samples: Array) -> Array:
        return self._points(self._square(normalised(samples) / self.orders).sum(axis=2))

    def minimum_hellinger(self, samples: Array) -> Array:
        # The affinity is a quadratic form in the root frequencies. Where its top eigenvalue is
        # repeated, the projection of equal frequencies is the most central optimum.
        values, vectors = np.linalg.eigh(self._square(np.sqrt(normalised(samples) / self.orders)))
        weights = vectors.sum(axis=1) * (values > values[:, -1:] - 1e-12)
        return self._points(normalised(np.einsum("cij,cj->ci", vectors, weights) ** 2))


class _Spherical(_ScaledSimplex):
    def __init__(self, fixed: Array, n_free: int, categories: Sequence[Any] | None) -> None:
        self.domain = Box(np.tile([0, np.pi / 2], (n_free - 1, 1)))
        self.fixed, self.stretch = fixed, np.sqrt(1 - fixed.sum())
        description = f"a spherical subfamily of dimension {self.dim}"
        self._describe(description, len(fixed) + n_free, categories)

    def _shares(self, points: Array) -> Array:
        shares = np.ones((*points.shape[:-1], self.dim + 1))
        shares[..., 1:] = np.cos(points) ** 2
        shares[..., :-1] *= np.cumprod(np.sin(points[..., ::-1]) ** 2, axis=-1)[..., ::-1]
        shares[..., :2] = shares[..., 1::-1].copy()
        return shares

    def _points(self, shares: Array) -> Array:
        swapped = shares[..., [1, 0, *range(2, self.dim + 1)]]
        return np.arctan2(np.sqrt(swapped.cumsum(axis=-1)[..., :-1]), np.sqrt(swapped[..., 1:]))

    def _members(self, points: Array) -> Array:
        fixed = np.broadcast_to(self.fixed, (*points.shape[:-1], len(self.fixed)))
        return np.concatenate([fixed, self.stretch**2 * self._shares(points)], axis=-1)

    def _fit(self, samples: Array, by_likelihood: bool) -> Array:
        free = samples[:, len(self.fixed) :]
        return self._points(normalised(np.where(free.any(axis=1, keepdims=True), free, 1)))
