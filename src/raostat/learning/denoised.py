"""The reference rows as points: denoised root densities in a few coordinates."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from raostat.learning.ordering import ORDER_DECIMALS
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.caching import cached_property

SKETCH_ROWS = 2048
MEMORY_CATEGORIES = 30_000  # summed over remembered items, each up to 512 distributions


@dataclass(frozen=True, eq=False)
class Denoised:
    """Row ``i`` has root density ``coordinates[i] @ basis``.

    Attributes:
        coordinates: Shape (m, r). Hellinger distance is twice the distance between these.
        basis: Shape (r, k), with orthonormal rows.
        variances: Each row's sampling variance per direction before denoising, in the Fisher
            metric: 1 / total for counts, 0 for exact rows. Shape (m,).
        noise: Shape (c, r). The noise left in row ``i`` has covariance near
            ``variances[i] * noise.T @ noise``, in units of information distance.
        error: The squared Hellinger distance that noise alone could put between a row and a
            true member of the family.
        dropped: The rows' mean squared distance, beyond noise, along directions that were too
            faint to keep.
    """

    coordinates: Array
    basis: Array
    variances: Array
    noise: Array
    error: float
    dropped: float = 0.0

    @property
    def noisy(self) -> bool:
        """Whether the rows were found to hold sampling noise."""
        return bool(self.variances.any())

    @cached_property
    def sketch(self) -> Denoised:
        """A fixed random subset of a large table, for work that is repeated for every sample."""
        if len(self.coordinates) <= SKETCH_ROWS:
            return self
        rows = np.random.default_rng(0).permutation(self.sorted_by(self.variances))[:SKETCH_ROWS]
        return replace(self, coordinates=self.coordinates[rows], variances=self.variances[rows])

    def isotropy(self, root: Array) -> float:
        """The share of all directions from ``root`` that the rows take: from 1 / (k - 1) to 1.

        It is the participation ratio ``tr(S)² / tr(S²)`` of their second moment, over k - 1.
        """
        mean, covariance = self.moments
        offset, free = 2 * (mean - self.basis @ root), max(int(np.count_nonzero(root)) - 1, 1)
        trace = covariance.trace() + offset @ offset
        square = (covariance**2).sum() + 2 * offset @ covariance @ offset + (offset @ offset) ** 2
        # What was dropped lies evenly in the directions that the rest does not take.
        square += self.dropped**2 / max(free - trace**2 / (square + TINY), 1)
        return float((trace + self.dropped) ** 2 / (square + TINY) / free)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean of the coordinates, and the rows' covariance in information distance."""
        mean = self.sketch.coordinates.mean(axis=0)
        offsets = 2 * (self.sketch.coordinates - mean)
        return mean, offsets.T @ offsets / len(offsets)

    def sorted_by(self, keys: Array) -> Array:
        """The rows by their keys. Ties do not turn on rounding, or on the table's order."""
        return np.lexsort((self.coordinates[:, :3].sum(axis=1), keys.round(ORDER_DECIMALS)))

    def roots(self, rows: Array | slice) -> Array:
        """Root densities of some rows, shape (rows, k)."""
        return np.maximum(self.coordinates[rows] @ self.basis, 0)

    def most_likely(self, counts: Array) -> Array:
        """The row under which each sample is most likely, shape (count,)."""
        seen = np.flatnonzero(counts.any(axis=0))
        best, found = np.full(len(counts), -np.inf), np.zeros(len(counts), np.intp)
        for rows in row_blocks(len(self.coordinates), max(len(seen), len(counts))):
            # The floor makes a count in a row's empty category costly, not decisive.
            roots = np.maximum(self.coordinates[rows] @ self.basis[:, seen], 1e-4)
            likelihoods = counts[:, seen] @ np.log(roots).T
            top = likelihoods.max(axis=1)
            found = np.where(top > best, rows.start + likelihoods.argmax(axis=1), found)
            best = np.maximum(best, top)
        return found

    def remembered(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """``compute()``, kept for the other samples of a screen, within bounded memory."""
        memory = self.__dict__.setdefault("_memory", {})
        if (found := memory.get(key)) is None:
            if len(memory) * self.basis.shape[1] > MEMORY_CATEGORIES:
                memory.clear()
            found = memory[key] = compute()
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
