"""The reference rows as points: denoised root densities in a few coordinates."""

from dataclasses import dataclass

import numpy as np

from raostat.core.arrays import Array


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

    def roots(self, rows: Array | slice) -> Array:
        """Root densities of some rows, shape (rows, k)."""
        return np.maximum(self.coordinates[rows] @ self.basis, 0)
