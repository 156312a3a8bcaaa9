"""Rows as a control test sees them. This alone knows that they are counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.learning.denoise import denoise
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.spaces.base import SampleSpace
from raostat.spaces.cells.tilts import DEGREE, TAIL_SHARE, extreme_tails, prior_variances
from raostat.statistics.controls.cohort import Cohort

LEAST_VARIANCE = 0.25  # of Anscombe's root, which has 1 for a common category and 0 for a rare one
MOST_CATEGORIES = 5_000  # views are dense: 50 MB each, for the rows of a fit
MOST_DENOISED = 300  # categories. Wider tables take long, and have few components to drop
# Single cells hold little, and densities mostly differ smoothly. There are so few smooth directions
# that watching them all costs little, so this guard weighs as much as a learnt direction.
SMOOTH_GUARD = (19.5, 6.0, 3.0, 1.5)
TAIL_TRACE = 0.02  # observations expected in a tail in which no other row has any


@dataclass(frozen=True, eq=False)
class Views:
    """Some rows, along the first axis of every array.

    Attributes:
        features: Matrices in which to learn the direction from controls to cases.
        coordinates: In which to measure a row's distance from the controls' span.
        statistics: With ``parameters``, a row's log likelihood under the profile of another is
            their inner product.
        parameters: The natural parameters of the profiles of the cohort's fitted rows, not these.
        saturated: The greatest log likelihood that each row could have.
        extreme: Grows with the row's most unusual single variable, by a rule blind to roles.
        alarm: The log of a Bayes factor times its prior weight; -inf if there is none.
        depth: The log of the row's total, over that at which the test is made.
        guard_shares: In the guard, the weights of a row's distances from the controls' span, centre
            and nearest profiles, and of ``extreme``.
        noise: What counting adds to the squared norm of ``coordinates``, where it is known.
    """

    features: tuple[Array, ...]
    coordinates: Array
    statistics: Array
    parameters: Array
    saturated: Array
    extreme: Array
    alarm: Array
    depth: Array
    guard_shares: tuple[float, ...] = (0.3, 0.3, 0.25, 0.15)
    noise: Array | float = 0.0


def commonest(counts: Any) -> Any:
    """A sparse matrix that keeps the categories that occur, and makes the very rarest one."""
    from scipy import sparse

    shares = 1 / counts.sum(axis=1) @ counts
    last = min(int(np.count_nonzero(shares)), MOST_CATEGORIES) - 1
    ranks = np.argsort(-shares, kind="stable").argsort().clip(max=last)
    return sparse.csr_array((np.ones(len(ranks), np.int64), ranks, np.arange(len(ranks) + 1)))


def log_profiles(counts: Any, known: Array, exact: Callable[[], Array]) -> Array:
    """The distributions behind some rows of a CSR array.

    In all but wide tables they are denoised, and the rows marked ``known`` take ``exact`` shares.
    """
    sizes, estimates = counts.sum(axis=1)[:, None], counts.toarray().astype(float)
    # Half a count for each category that a usual row has, spread as the pool is.
    pseudocounts = _centre(counts) * np.median(np.diff(counts.indptr)) / 2
    # With fewer rows than categories, a held-out row's own noise would return in the components.
    if 1 < counts.shape[1] <= min(MOST_DENOISED, (~known).sum() / 1.5):
        rows = denoise(Table(counts[~known].toarray())).roots(slice(None))
        estimates[~known] = sizes[~known] * normalised(rows**2 + TINY)
    if known.any() and counts.shape[1] <= MOST_DENOISED:
        estimates[known] = sizes.max() * normalised(exact() + TINY)
    return np.log(normalised(estimates + pseudocounts))


class CountViews:
    """Views of a pool of counts, subsampled to at most ``total``.

    Args:
        space: Says whether the categories are ordered cells.
        cohort: Its controls say how many measurements usually lie far out.
        counts: Its rows, as a CSR array.
        parameters: The `log_profiles` of its fitted rows.
    """

    def __init__(
        self, space: SampleSpace, cohort: Cohort, counts: Any, parameters: Array, total: int
    ) -> None:
        self.counts, self.parameters, self.total, self.size = counts, parameters, total, cohort.size
        counts = counts[: cohort.size]
        sizes = counts.sum(axis=1)
        roots = self._roots(counts.data / sizes.repeat(np.diff(counts.indptr)))
        sums, squares = (np.bincount(counts.indices, v, counts.shape[1]) for v in (roots, roots**2))
        self.mean = sums / self.size
        self.variances = squares / self.size - self.mean**2
        centre = _centre(counts)
        self.smooth = _smooth_scores(space, centre)
        if self.smooth:
            none = np.empty((len(centre), 0))
            self.tails = extreme_tails(space, centre, total)[0].T if space.ordered else none
            self.controls = own = cohort.controls
            self.in_tails = (counts[own] @ self.tails).sum(axis=0), sizes[own].sum()

    def __call__(self, rows: Array) -> Views:
        # Most cells of a wide table are 0, so functions are taken of the others alone.
        own = self.counts[rows]
        sizes, counts = own.sum(axis=1), _filled(own, own.data.astype(float))
        shares = own.data / sizes.repeat(np.diff(own.indptr))
        roots = _filled(own, self._roots(shares))
        roots -= self.mean
        common = {
            "statistics": counts,
            "parameters": self.parameters,
            "saturated": np.add.reduceat(own.data * np.log(shares), own.indptr[:-1]),
            "extreme": self._extreme(roots),
            "depth": np.log(sizes / self.total),
        }
        if not self.smooth:
            logs = _filled(own, np.log1p(own.data))
            logs -= logs.mean(axis=1, keepdims=True)
            features = _filled(own, np.sqrt(np.sqrt(shares))), logs
            noise = np.diff(own.indptr) * self.total / sizes  # about 1 for each category seen
            return Views(features, roots, alarm=np.full(len(rows), -np.inf), noise=noise, **common)
        scores = tuple(counts @ each / sizes[:, None] for each in self.smooth)
        alarm = self._tail_excess(counts @ self.tails, sizes[:, None], rows)
        return Views(scores, scores[0], alarm=alarm, guard_shares=SMOOTH_GUARD, **common)

    def _roots(self, shares: Array) -> Array:
        """Anscombe's, less that of 0."""
        return 2 * (np.sqrt(shares * self.total + 3 / 8) - np.sqrt(3 / 8))

    def _extreme(self, roots: Array) -> Array:
        """The log of the largest squared z-score, each in the spread of the pool's other rows."""
        count = self.size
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


def _smooth_scores(space: Any, centre: Array) -> list[Array]:
    """For categories in order: polynomials of their ranks, with the higher ones damped."""
    if not space.ordered:
        return [] if (scores := space.scores(centre)) is None else [scores]
    found = (space.contrasts(centre, DEGREE[space.variables], tails) for tails in (1, 5))
    return [contrasts.T * np.sqrt(prior_variances(degrees)) for contrasts, degrees in found]


def _filled(pattern: Any, values: Array) -> Array:
    """A dense array with these values in the stored cells of a CSR array."""
    return type(pattern)((values, pattern.indices, pattern.indptr), pattern.shape).toarray()


def _centre(counts: Any) -> Array:
    sizes = counts.sum(axis=1)
    return normalised(1 / sizes @ counts / len(sizes) + 0.5 / sizes.sum())
