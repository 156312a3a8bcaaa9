"""Classes as multivariate normal populations, with covariances pooled and shrunk.

With its covariance held at an estimate, a class's squared score norm is the squared Mahalanobis
distance. The estimate is ``(1 - shrinkage) ((1 - pooling) own + pooling common) + shrinkage v I``,
where v is the mean variance within classes. Shrinkage moves eigenvalues alone, so a last axis
carries several amounts of it at little cost.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.parallel import map_threads

LEAST_SHRINKAGE = 1e-12  # keeps collinear columns invertible
FILLING_STEPS = 5
FILLING_SHRINKAGE = np.array([1e-3])


class Closeness(NamedTuple):
    """How individuals stand to classes. Arrays broadcast to (settings, classes, rows).

    Attributes:
        distance: What is compared with its usual size, to see whether an individual fits.
        freedom: The mean of ``distance`` in the individual's own class.
        deviance: Minus twice the log density, up to a term that all classes share.
        norm: The squared score norm, S.
        parameters: The number of parameters that the score covers, k.
    """

    distance: Array
    freedom: Array
    deviance: Array
    norm: Array
    parameters: Array


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over each class, from which rows can be taken out again.

    Attributes:
        counts: Shape (classes,).
        means: Shape (classes, rank).
        scatters: About those means: shape (classes, rank, rank), or their total alone.
        basis: With more columns than rows, the span of the rows, shape (columns, rank).
        hidden: The covariance that filling in missing values leaves out.
    """

    counts: Array
    means: Array
    scatters: Array
    basis: Array | None = None
    hidden: Array | float = 0.0

    @classmethod
    def of(cls, rows: Array, labels: Array, classes: int, separate: bool) -> Moments:
        """The moments of complete rows, with a scatter for each class if ``separate``."""
        counts = np.bincount(labels, minlength=classes)
        means = np.zeros((classes, rows.shape[1]))
        scatters = np.zeros((classes if separate else 1, rows.shape[1], rows.shape[1]))
        order = np.argsort(labels.astype(np.min_scalar_type(classes)), kind="stable")
        members = np.split(order, np.cumsum(counts)[:-1])
        for label in np.flatnonzero(counts):
            own = rows.take(members[label], axis=0)
            means[label] = np.ones(len(own)) @ own / len(own)
            own -= means[label]
            scatters[label if separate else 0] += own.T @ own
        return cls(counts, means, scatters)

    def without(self, rows: Array, labels: Array) -> Moments:
        """The moments of the other rows. Every class must keep one."""
        rows = rows if self.basis is None else rows @ self.basis
        separate = len(self.scatters) > 1
        gone = Moments.of(rows, labels, len(self.counts), separate)
        counts = self.counts - gone.counts
        means = self.means + (self.means - gone.means) * (gone.counts / counts)[:, None]
        gaps = (means - gone.means) * np.sqrt(counts * gone.counts / self.counts)[:, None]
        between = gaps[:, :, None] * gaps[:, None] if separate else gaps.T @ gaps
        scatters = self.scatters - gone.scatters - between
        return replace(self, counts=counts, means=means, scatters=scatters)

    def populations(self, pooling: float, shrinkages: Array) -> NormalClasses:
        """The classes at one amount of pooling and several of shrinkage."""
        common = self.scatters.sum(axis=0, keepdims=True) / self.counts.sum()
        covariances = common
        if pooling < 1:
            own = self.scatters / self.counts[:, None, None]
            covariances = (1 - pooling) * own + pooling * common
        spectra, axes = np.linalg.eigh(covariances + self.hidden)
        width = self.means.shape[1] if self.basis is None else len(self.basis)
        # Columns have range 1, so this floor is met only where no class varies at all.
        mean_variance = max(np.trace(common[0]) / max(width, 1), 1e-12)
        floors = np.maximum(shrinkages, LEAST_SHRINKAGE) * mean_variance
        variances = (1 - shrinkages)[:, None] * np.maximum(spectra, 0)[:, None] + floors[:, None]
        return NormalClasses(self.means, axes, variances, floors, self.basis, pooling == 1)


@dataclass(frozen=True, eq=False)
class NormalClasses:
    """Fitted classes. Where the covariance is ``pooled``, one set of axes serves them all.

    Attributes:
        means: Shape (classes, rank).
        axes: Eigenvectors as columns, shape (classes or 1, rank, rank).
        variances: Along them, shape (classes or 1, settings, rank).
        floors: The variance in directions outside ``basis``, shape (settings,).
    """

    means: Array
    axes: Array
    variances: Array
    floors: Array
    basis: Array | None
    pooled: bool

    def closeness(self, rows: Array) -> Closeness:
        """Of rows that may have missing values, which are integrated out."""
        missing = np.isnan(rows)
        incomplete = missing.any()
        inside = rows = np.where(missing, 0, rows) if incomplete else rows
        if self.basis is not None:
            inside = rows @ self.basis
        distance = self._distances(inside)
        if self.basis is not None:
            beyond = ((rows - inside @ self.basis.T) ** 2).sum(axis=1)
            distance += beyond / self.floors[:, None, None]
        volume = np.log(self.variances).sum(axis=2).T[:, :, None]
        seen = np.array([rows.shape[1]])
        if incomplete:
            seen = seen - missing.sum(axis=1)
            volume = np.broadcast_to(volume, distance.shape).copy()
            for which, gaps in self._gaps(missing):
                for setting, label in np.ndindex(distance.shape[:2]):
                    precision, slope = self._along(gaps, inside[which], label, setting)
                    step = np.linalg.solve(precision, slope[:, :, None])[:, :, 0]
                    distance[setting, label, which] -= (slope * step).sum(axis=1)
                    volume[setting, label, which] += np.linalg.slogdet(precision)[1]
        distance = np.maximum(distance, 0, out=distance)
        return Closeness(distance, seen, distance + volume, *self._score(distance, seen))

    def expected(self, rows: Array, labels: Array) -> tuple[Array, Array]:
        """Rows with missing values at their means given the rest, and the covariance left out."""
        missing = np.isnan(rows)
        filled, width = np.where(missing, 0, rows), rows.shape[1]
        hidden = np.zeros(width**2)
        for which, gaps in self._gaps(missing):
            precision, slope = self._along(gaps, filled[which], labels[which], 0)
            covariance = np.linalg.inv(precision)
            filled[which[:, None], gaps] = -(covariance @ slope[:, :, None])[:, :, 0]
            cells = gaps[:, :, None] * width + gaps[:, None]
            hidden += np.bincount(cells.ravel(), covariance.ravel(), width**2)
        return filled, hidden.reshape(width, width)

    def _score(self, distance: Array, seen: Array) -> tuple[Array, Array]:
        """S and k. A class has its own mean and, unless they are pooled, its own covariance."""
        if self.pooled:
            return distance, seen
        return (distance**2 + seen) / 2, seen * (seen + 3) / 2

    def _distances(self, inside: Array) -> Array:
        distance = np.empty((len(self.floors), len(self.means), len(inside)))
        shared = self.axes[0].T @ inside.T if self.pooled else None
        for label, mean in enumerate(self.means):
            own = 0 if self.pooled else label
            turned = self.axes[own].T @ inside.T if shared is None else shared
            offsets = turned - (mean @ self.axes[own])[:, None]
            distance[:, label] = (1 / self.variances[own]) @ np.square(offsets, out=offsets)
        return distance

    def _gaps(self, missing: Array) -> Iterator[tuple[Array, Array]]:
        """Blocks of rows that lack equally many values, with the columns that each lacks."""
        counts = missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for block in row_blocks(len(alike), count * (count + self.means.shape[1])):
                yield alike[block], np.nonzero(missing[alike[block]])[1].reshape(-1, count)

    def _along(
        self, gaps: Array, inside: Array, label: Array | int, setting: int
    ) -> tuple[Array, Array]:
        """Half the Hessian and gradient of the distance in the missing values, now at 0."""
        own = 0 if self.pooled else label
        axes, weights = self.axes[own], 1 / self.variances[own, setting]
        pull = (inside - self.means[label]) @ axes * weights
        if self.basis is None:
            loadings, beyond = axes[gaps], 0.0
        else:
            loadings, beyond = self.basis[gaps] @ axes, 1 / self.floors[setting]
            pull -= beyond * inside @ axes
        precision = (loadings * (weights - beyond)) @ loadings.mT + beyond * np.eye(gaps.shape[1])
        return precision, (loadings @ pull[:, :, None])[:, :, 0]


def fit_moments(rows: Array, labels: Array, classes: int, separate: bool) -> tuple[Moments, Array]:
    """The moments of rows that may have missing values, and the rows with those filled in."""
    missing = np.isnan(rows)
    incomplete = np.flatnonzero(missing.any(axis=1)) if missing.any() else np.zeros(0, np.intp)
    filled = _at_class_means(rows, missing, labels, classes) if len(incomplete) else rows
    if rows.shape[1] > len(rows):
        basis = np.linalg.qr(filled.T)[0]
        return replace(Moments.of(filled @ basis, labels, classes, separate), basis=basis), filled
    hidden: Array | float = 0.0
    # Steps of the EM algorithm, for the pooled model.
    for _ in range(FILLING_STEPS if len(incomplete) else 0):
        moments = replace(Moments.of(filled, labels, classes, False), hidden=hidden)
        pooled = moments.populations(1, FILLING_SHRINKAGE)

        def refill(block: slice, pooled: NormalClasses = pooled) -> Array:
            which = incomplete[block]
            filled[which], left_out = pooled.expected(rows[which], labels[which])
            return left_out / len(rows)

        cells = max(2**18, 8 * rows.shape[1] ** 2)  # each block returns a covariance
        hidden = sum(map_threads(refill, row_blocks(len(incomplete), rows.shape[1], cells)))
    return replace(Moments.of(filled, labels, classes, separate), hidden=hidden), filled


def _at_class_means(rows: Array, missing: Array, labels: Array, classes: int) -> Array:
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(rows)), (labels, np.arange(len(rows)))), (classes, len(rows)))
    sums, counts = members @ np.where(missing, 0, rows), members @ ~missing
    overall = sums.sum(axis=0) / counts.sum(axis=0)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
    return np.where(missing, means[labels], rows)
