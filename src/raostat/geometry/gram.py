"""Rows known by their inner products K, held as a matrix or as features, whichever is smaller."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.caching import cached_property

# Principal components are found exactly for so few rows, and otherwise from this many of them.
EXACT_ROWS, PROBES = 64, 32
NEGLIGIBLE = 1e-10  # a share of the largest eigenvalue that is only rounding
CACHED_CELLS = 2**16  # in a block, so that several passes over it stay in the cache
STRIP = 192  # rows of K at a time in a quadratic form, which skips the other half of K


class Gram(ABC):
    """The inner products of n rows."""

    diagonal: Array

    @property
    @abstractmethod
    def rank(self) -> int:
        """A bound on the rank, and the cost of a quadratic form for each row."""

    @abstractmethod
    def dot(self, vectors: Array) -> Array:
        """``x K`` for each vector, shape (count, n)."""

    @abstractmethod
    def rough_quadratic(self, vectors: Array) -> Array:
        """``x K x / unit`` for each vector, in single precision, which is twice as fast."""

    @cached_property
    def unit(self) -> float:
        """The size of a usual entry of the diagonal."""
        return float(np.abs(self.diagonal).mean() + TINY)

    @abstractmethod
    def less(self, vectors: Array) -> Gram:
        """K less the outer products of some vectors."""

    def compact(self) -> Gram:
        """In the form in which many quadratic forms cost least."""
        return self

    def principal(self, passes: int = 2) -> tuple[Array, Array]:
        """The leading eigenvalues, falling, and their vectors as rows, by subspace iteration."""
        count = len(self.diagonal)
        if count <= EXACT_ROWS:
            basis = np.eye(count)
        else:
            # Rows at even ranks of length make a start that does not depend on their order.
            start = np.argsort(self.diagonal)[np.linspace(0, count - 1, PROBES).astype(int)]
            basis = 1.0 * (start[:, None] == np.arange(count))
            for _ in range(passes):
                basis = orthonormal(self.dot(basis))
        values, vectors = np.linalg.eigh(self.dot(basis) @ basis.T)
        return np.maximum(values[::-1], 0), vectors[:, ::-1].T @ basis

    def flattened(self) -> Gram:
        """With each eigenvalue ``v`` brought down to ``v c / (v + c)``, ``c = sum v^2 / sum v``.

        This is the ridge form of Hotelling's statistic: a few directions in which rows vary widely
        no longer drown the others. Eigenvalues far under ``c`` barely change, and are left alone.
        """
        values, vectors = self.principal()
        total = self.diagonal.sum()
        rest = (total - values.sum()) ** 2 / max(self.rank - len(values), 1)
        ridge = (values @ values + rest) / (total + TINY)
        return self.less(vectors * (values / np.sqrt(values + ridge + TINY))[:, None])


@dataclass(frozen=True, eq=False)
class Matrix(Gram):
    """K itself, which need not be positive if it comes from a dissimilarity."""

    products: Array

    @classmethod
    def of_distances(cls, distances: Array, basis: Array) -> Matrix:
        """Gower's matrix, free of the mean and of some orthonormal rows that have none."""
        products = np.square(distances)
        basis = np.vstack([np.full(len(products), len(products) ** -0.5), basis])
        images = basis @ products
        images -= (images @ basis.T) @ basis / 2
        left, right = np.vstack([basis, images]).T, np.vstack([images, basis])
        for part in row_blocks(len(products), len(products), CACHED_CELLS):
            products[part] -= left[part] @ right
            products[part] *= -0.5
        return cls(products)

    @cached_property
    def diagonal(self) -> Array:  # type: ignore[override]
        return self.products.diagonal().copy()

    @property
    def rank(self) -> int:
        return len(self.products)

    def dot(self, vectors: Array) -> Array:
        return vectors @ self.products

    def rough_quadratic(self, vectors: Array) -> Array:
        total = np.zeros(len(vectors))
        for start, strip in zip(range(0, self.rank, STRIP), self._strips, strict=True):
            own = vectors[:, start : start + STRIP]
            total += np.einsum("bi,bi->b", vectors[:, start:] @ strip.T, own)
        return total

    def less(self, vectors: Array) -> Matrix:
        return Matrix(self.products - vectors.T @ vectors)

    @cached_property
    def _strips(self) -> list[Array]:
        rows = (self.products[at : at + STRIP, at:] for at in range(0, self.rank, STRIP))
        strips = [_single(own, 2 / self.unit) for own in rows]
        for strip in strips:
            strip[:, :STRIP] /= 2
        return strips


@dataclass(frozen=True, eq=False)
class Features(Gram):
    """``K = sum of sign * F F'`` over some blocks F of shape (n, width)."""

    blocks: tuple[tuple[int, Array], ...]

    @classmethod
    def of(cls, *views: Array) -> Features:
        """Of rows whose features are these arrays, side by side."""
        return cls(tuple((1, view) for view in views))

    @cached_property
    def diagonal(self) -> Array:  # type: ignore[override]
        return np.sum([sign * squared_lengths(block) for sign, block in self.blocks], axis=0)

    @property
    def rank(self) -> int:
        return min(len(self.diagonal), sum(own.shape[1] for sign, own in self.blocks if sign > 0))

    def dot(self, vectors: Array) -> Array:
        return np.sum([(sign * (vectors @ own)) @ own.T for sign, own in self.blocks], axis=0)

    def rough_quadratic(self, vectors: Array) -> Array:
        found = [sign * squared_lengths(vectors @ own) for sign, own in self._singles]
        return np.sum(found, axis=0, dtype=float)

    def less(self, vectors: Array) -> Features:
        return Features((*self.blocks, (-1, vectors.T)))

    def compact(self) -> Gram:
        if self.rank < len(self.diagonal):
            return self
        return Matrix(reduce(iadd, (sign * (own @ own.T) for sign, own in self.blocks)))

    @cached_property
    def _singles(self) -> list[tuple[int, Array]]:
        return [(sign, _single(own, self.unit**-0.5)) for sign, own in self.blocks]


def _single(values: Array, factor: float) -> Array:
    return np.multiply(values, factor, out=np.empty(values.shape, np.float32))


def gram_of(*views: Array) -> Gram:
    """The inner products of rows whose features are these arrays, side by side."""
    return Features.of(*views).compact()


def squared_lengths(vectors: Array) -> Array:
    """Along the last axis."""
    return np.einsum("...i,...i->...", vectors, vectors)


def orthonormal(vectors: Array, scale: float | None = None) -> Array:
    """Orthonormal rows with the same span, less what is negligible beside a squared length."""
    values, turns = np.linalg.eigh(vectors @ vectors.T)
    kept = values > NEGLIGIBLE * (values.max(initial=0) if scale is None else scale)
    return (turns[:, kept] / np.sqrt(values[kept])).T @ vectors
