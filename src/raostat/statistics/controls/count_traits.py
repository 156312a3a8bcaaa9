"""Rows of counts at one total, as a control test sees them."""

from typing import Any

import numpy as np

from raostat.runtime.arrays import Array, normalised
from raostat.spaces.base import SampleSpace
from raostat.spaces.cells.tilts import TAIL_SHARE, TILT_DEGREE, extreme_tails, prior_variances
from raostat.statistics.controls.cohort import CONTROL, LEAST_VARIANCE, Cohort, Traits

# Single cells hold little, and densities mostly differ smoothly. There are so few smooth directions
# that watching them all costs little, so this guard weighs as much as a learnt direction.
SMOOTH_GUARD = (19.5, 6.0, 3.0, 1.5)
TAIL_TRACE = 0.02  # observations expected in a tail in which no other row has any


class CountTraits:
    """From rows of a cohort to their `Traits`.

    Args:
        space: Says whether the categories are in order.
        cohort: Its controls say how many measurements usually lie far out.
        counts: Its rows, as a CSR array.
        log_profiles: Of the distributions behind its fitted rows.
    """

    def __init__(
        self, space: SampleSpace, cohort: Cohort, counts: Any, log_profiles: Array
    ) -> None:
        self.counts, self.log_profiles, self.total = counts, log_profiles, cohort.total
        self.distinct = count = cohort.distinct
        counts, sizes = counts[:count], cohort.sizes[:count]
        roots = self._roots(counts.data / sizes.repeat(np.diff(counts.indptr)))
        sums, squares = (np.bincount(counts.indices, v, counts.shape[1]) for v in (roots, roots**2))
        self.mean = sums / count
        self.variances = squares / count - self.mean**2
        self.smooth, self.tails = _smooth_scores(space, pooled_shares(counts), self.total)
        if self.smooth:
            self.controls = own = np.flatnonzero(cohort.roles[:count] == CONTROL)
            self.in_tails = (counts[own] @ self.tails).sum(axis=0), sizes[own].sum()

    def __call__(self, rows: Array) -> Traits:
        # Most cells of a wide table are 0, so functions are taken of the others alone.
        own = self.counts[rows]
        sizes, counts = own.sum(axis=1), _filled(own, own.data.astype(float))
        shares = own.data / sizes.repeat(np.diff(own.indptr))
        roots = _filled(own, self._roots(shares))
        roots -= self.mean
        saturated = np.add.reduceat(own.data * np.log(shares), own.indptr[:-1])
        likelihoods = counts @ self.log_profiles.T - saturated[:, None]
        extreme = self._extreme(roots)
        if self.smooth:
            scores = tuple(counts @ each / sizes[:, None] for each in self.smooth)
            alarm = self._tail_excess(counts @ self.tails, sizes[:, None], rows)
            return Traits(scores, scores[0], likelihoods, extreme, alarm, SMOOTH_GUARD)
        logs = _filled(own, np.log1p(own.data))
        logs -= logs.mean(axis=1, keepdims=True)
        features = _filled(own, np.sqrt(np.sqrt(shares))), logs
        noise = np.diff(own.indptr) * self.total / sizes  # about 1 for each category seen
        return Traits(
            features, roots, likelihoods, extreme, np.full(len(rows), -np.inf), noise=noise
        )

    def _roots(self, shares: Array) -> Array:
        """Anscombe's, less that of 0."""
        return 2 * (np.sqrt(shares * self.total + 3 / 8) - np.sqrt(3 / 8))

    def _extreme(self, roots: Array) -> Array:
        """The log of the largest squared z-score, each in the spread of the pool's other rows."""
        count = self.distinct
        largest = (roots**2 / (self.variances + LEAST_VARIANCE)).max(axis=1)
        return np.log(largest / np.maximum(1 - largest / count, 1 / count) + 1e-9)

    def _tail_excess(self, counts: Array, sizes: Array, rows: Array) -> Array:
        """A few values far out. Both laws are geometric, as tails vary much among controls."""
        (pooled, total), own = self.in_tails, np.isin(rows, self.controls)[:, None]
        usual = sizes * (pooled - own * counts) / (total - own * sizes) + TAIL_TRACE
        raised = usual + 4 + 4 * np.sqrt(usual)
        factors = counts * np.log(raised / usual) - (counts + 1) * np.log(
            (1 + raised) / (1 + usual)
        )
        weight = np.log(TAIL_SHARE / max(counts.shape[1], 1))
        return np.logaddexp.reduce(factors, axis=1, initial=-np.inf) + weight


def _smooth_scores(space: Any, centre: Array, total: int) -> tuple[list[Array], Array]:
    """For categories in order, damped polynomials of their ranks; and the far tails of cells."""
    if not space.binned:
        scores = space.scores(centre)
        return [] if scores is None else [scores], np.empty((len(centre), 0))
    found = (space.contrasts(centre, TILT_DEGREE[space.variables], tails) for tails in (1, 5))
    damped = [contrasts.T * np.sqrt(prior_variances(degrees)) for contrasts, degrees in found]
    return damped, extreme_tails(space, centre, total)[0].T


def _filled(pattern: Any, values: Array) -> Array:
    """A dense array with these values in the stored cells of a CSR array."""
    return type(pattern)((values, pattern.indices, pattern.indptr), pattern.shape).toarray()


def pooled_shares(counts: Any) -> Array:
    """The rows' mean shares, with half a count so that none is 0."""
    sizes = counts.sum(axis=1)
    return normalised(1 / sizes @ counts / len(sizes) + 0.5 / sizes.sum())
