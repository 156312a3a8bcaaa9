"""Kernel ridge regression in which each query holds out its own set of rows.

With ``G`` the inverse of the penalised kernel matrix, a query weighs the rows by ``w = k G``.
Refitting without the rows ``S`` subtracts ``w[S] inv(G[S, S]) G[S]``, so one inverse serves all.
"""

import numpy as np

from raostat.runtime.arrays import Array, row_blocks

INTERCEPT = 10.0  # its prior variance: so far above a kernel's 1 that it is hardly penalised


class Ridge:
    """``kernel`` has shape (rows, rows), and a diagonal near 1."""

    def __init__(self, kernel: Array, penalty: float) -> None:
        self.inverse = np.linalg.inv(kernel + INTERCEPT + penalty * np.eye(len(kernel)))

    def weights(self, kernel: Array, held: Array) -> Array:
        """Times the rows' labels, each query's prediction. All have shape (queries, rows)."""
        weights = (kernel + INTERCEPT) @ self.inverse
        sizes = held.sum(axis=1)
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike = np.flatnonzero(sizes == size)
            for block in row_blocks(len(alike), size * len(self.inverse)):
                queries = alike[block]
                rows = held[queries].nonzero()[1].reshape(-1, size)
                inner = self.inverse[rows[:, :, None], rows[:, None, :]]
                solved = np.linalg.solve(inner, weights[queries[:, None], rows, None])
                weights[queries] -= (solved.mT @ self.inverse[rows])[:, 0]
        return weights

    def residuals(self, kernel: Array, norms: Array, held: Array) -> Array:
        """How much of each query's squared norm the other rows leave unexplained."""
        explained = np.einsum("ij,ij->i", self.weights(kernel, held), kernel + INTERCEPT)
        return np.maximum(norms + INTERCEPT - explained, 0)
