"""Samples of measurements, as their L-moments and covariances on the pooled normal scores.

L-moments are the coordinates of a quantile function, and are unbiased at every sample size.
"""

from itertools import combinations

import numpy as np

from raostat.data.measurements import Measurements
from raostat.runtime.arrays import Array
from raostat.runtime.seeds import stream
from raostat.spaces.views.base import Depth, Views

# Each with its weight in an orthonormal basis, in which distance is Wasserstein's.
MOMENTS = {"mean": 1, "scale": 3**0.5, "skewness": 5**0.5, "tails": 7**0.5}


class MeasuredViews(Views):
    """The levels are the same moments in the variables' own units."""

    def __init__(self, samples: Measurements, depth: Depth) -> None:
        self.samples, self.totals, self.depth = samples, samples.sizes, depth(samples.sizes)
        self.pooled = np.concatenate(samples.samples).reshape(-1, samples.variables)
        suffixes = [f" of {name}" for name in samples.names] if samples.variables > 1 else [""]
        covariances = [f"covariance of {a} and {b}" for a, b in combinations(samples.names, 2)]
        self.names = (*(moment + own for own in suffixes for moment in MOMENTS), *covariances)
        weights = [*MOMENTS.values()] * samples.variables + [1] * len(covariances)
        scores = np.column_stack([_normal_scores(values) for values in self.pooled.T])
        self.features = self.coordinates = _moments(scores, self.totals) * weights

    @property
    def levels(self) -> Array:
        return _moments(self.pooled, self.totals)

    def equalised(self) -> Views:
        rng, own = stream(0), self.samples
        kept = [rng.permutation(sample)[: int(self.depth)] for sample in own.samples]
        return MeasuredViews(Measurements(kept, own.variables, names=own.names), np.max)


def _normal_scores(values: Array) -> Array:
    from scipy.special import ndtri

    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((ties.cumsum() - ties / 2) / len(values))[places]


def _moments(pooled: Array, sizes: Array) -> Array:
    """A sample too short for one of them is given the others' mean."""
    variables, starts = pooled.shape[1], sizes.cumsum() - sizes
    first, second = np.triu_indices(variables, 1)
    found = np.full((len(sizes), variables * len(MOMENTS) + len(first)), np.nan)
    legendre = np.array([[1, 0, 0, 0], [-1, 2, 0, 0], [1, -6, 6, 0], [-1, 12, -30, 20]])
    for size in np.unique(sizes):
        rows, ranks = np.flatnonzero(sizes == size), np.arange(size)
        batch = pooled[starts[rows, None] + ranks]
        steps = [(ranks - order) / max(size - 1 - order, 1) for order in range(len(MOMENTS) - 1)]
        weights = legendre @ np.cumprod([np.ones(size), *steps], axis=0) / size
        moments = (weights @ np.sort(batch, axis=1)).transpose(0, 2, 1)
        moments[..., size:] = np.nan
        batch -= batch.mean(axis=1, keepdims=True)
        products = (batch[..., first] * batch[..., second]).sum(axis=1) / (size - 1 or np.nan)
        found[rows] = np.hstack([moments.reshape(len(rows), -1), products])
    known = ~np.isnan(found)
    return np.where(known, found, np.nansum(found, axis=0) / np.maximum(known.sum(axis=0), 1))
