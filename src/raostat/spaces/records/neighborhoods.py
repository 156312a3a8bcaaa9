"""Where rows cluster: the leading components of a Gaussian kernel, by Nyström's method."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.spaces.records.scoring import NULL_VARIANCE, Scoring

KERNEL_ROWS, COMPONENTS = 128, 48
# Two typical rows have a kernel of exp(-NARROWNESS). A wider one repeats the linear scores.
NARROWNESS = 4
MOST_ROWS = 50_000  # in the pool of a call. Beyond, they would double its time.


@dataclass(frozen=True, eq=False)
class Neighborhoods:
    """A row's nearness to some landmark rows, which shows a change in the mix of clusters.

    Attributes:
        linear: The scores in which distance is measured.
        parts: The codes of the pool.
        salts: From which the landmarks are chosen, by their contents alone.
    """

    linear: Scoring
    parts: list[Array]
    salts: Array

    @property
    def variances(self) -> Array:
        """Of the components, up to a factor. There may be none."""
        return self._spectrum[0]

    def sums(self, codes: Array, size: int) -> Array:
        """Of the components over each run of ``size`` rows, shape (runs, components)."""
        if not len(self.variances):
            return np.zeros((codes.shape[1] // size, 0))
        found = [self._kernel(rows) @ self._spectrum[1] for _, rows in self.linear.rows(codes)]
        return np.vstack(found).reshape(-1, size, len(self.variances)).sum(axis=1)

    @cached_property
    def _landmarks(self) -> tuple[Array, Array]:
        """Their scores, and the weight of each score in a squared distance."""
        from raostat.spaces.records.kernels import row_hashes

        codes = np.hstack(self.parts)
        chosen = np.unique(row_hashes(codes, self.salts), return_index=True)[1][:KERNEL_ROWS]
        scores = np.vstack([rows for _, rows in self.linear.rows(codes[:, chosen])])
        # As in the variance of mid-ranks, a score that is mostly one value counts for less.
        ties = (
            np.bincount(np.unique(own.values, return_inverse=True)[1], own.variable.shares)
            for own in self.linear.scores
        )
        weights = np.array([1 - (own**3).sum() for own in ties])
        return scores, weights * NARROWNESS / (2 * scores.var(axis=0) @ weights + NULL_VARIANCE)

    def _kernel(self, rows: Array) -> Array:
        marks, weights = self._landmarks
        products = 2 * rows @ (marks * weights).T
        return np.exp(products - (rows**2 @ weights)[:, None] - marks**2 @ weights)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        if sum(own.shape[1] for own in self.parts) > MOST_ROWS or not len(self.linear.owners):
            return np.zeros(0), np.zeros((0, 0))
        gram = self._kernel(self._landmarks[0])
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        # Rounded, or the order of the columns would choose among axes of equal variance.
        variances, axes = np.linalg.eigh(gram.round(9))
        kept = np.flatnonzero(variances > NULL_VARIANCE)[-COMPONENTS:]
        return variances[kept], axes[:, kept]
