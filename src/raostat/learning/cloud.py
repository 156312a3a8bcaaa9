"""The reference rows as points: denoised root densities in a few coordinates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raostat.core.arrays import Array, row_blocks

SKETCH_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Cloud:
    """Row ``i`` has root density ``coordinates[i] @ basis``.

    Attributes:
        coordinates: Shape (m, r). Hellinger distance is twice the distance between these.
        basis: Shape (r, k), with orthonormal rows.
        variances: Each row's sampling variance per direction before denoising, in the Fisher
            metric: 1 / total for counts, 0 for exact rows. Shape (m,).
        error: The squared Hellinger distance that noise alone could put between the cloud and a
            true member of the family.
    """

    coordinates: Array
    basis: Array
    variances: Array
    error: float

    @property
    def noisy(self) -> bool:
        """Whether the rows were found to hold sampling noise."""
        return bool(self.variances.any())

    @cached_property
    def sketch(self) -> Cloud:
        """A fixed random subset of a large cloud, for work that is repeated for every sample."""
        if len(self.coordinates) <= SKETCH_ROWS:
            return self
        rows = np.random.default_rng(0).permutation(len(self.coordinates))[:SKETCH_ROWS]
        return replace(self, coordinates=self.coordinates[rows], variances=self.variances[rows])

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
