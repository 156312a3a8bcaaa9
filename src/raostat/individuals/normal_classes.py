"""Classes as multivariate normal populations, with covariances pooled and shrunk.

With its covariance held at an estimate, a class's squared score norm is the squared Mahalanobis
distance. The estimate is that of Friedman's (1989) regularised discriminant analysis: the class's
own rows weigh 1 and all others ``pooling``, so that a rare class borrows most; then it is moved by
``shrinkage`` towards v I, where v is the mean variance within classes. Shrinkage moves eigenvalues
alone, so a first axis carries several amounts of it at little cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.geometry.gram import CACHED_CELLS
from raostat.individuals.closeness import Closeness
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property

LEAST_SHRINKAGE = 1e-12  # keeps collinear columns invertible
FILLING_STEPS = 5
LEAST_PRODUCT_ROWS = 64  # of a block: with fewer, a matrix product waits on memory
PAIRS = np.array([[0, 0, 1], [0, 1, 1]])  # of offset and residual, in the order of `_forms`
FILLING_SHRINKAGE = np.array([1e-3])


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over each class.

    Attributes:
        counts: Shape (classes,).
        means: Shape (classes, rank).
        scatters: About those means: shape (classes, rank, rank), or their total alone.
        basis: With more columns than rows, the span of the rows, shape (columns, rank).
        hidden: The covariance that filling in missing values leaves out.
        coverage: The share of rows that have both of two columns. The fewer, the more each weighs.
    """

    counts: Array
    means: Array
    scatters: Array
    basis: Array | None = None
    hidden: Array | float = 0.0
    coverage: float = 1.0

    @classmethod
    def of(cls, rows: Array, labels: Array, separate: bool, **rest: Any) -> Moments:
        """The moments of complete rows, with a scatter for each class if ``separate``."""
        counts = np.bincount(labels)
        classes, width = len(counts), rows.shape[1]
        means = np.zeros((classes, width))
        scatters = np.zeros((classes if separate else 1, width, width))
        order = np.argsort(labels.astype(np.min_scalar_type(classes)), kind="stable")
        for label, stop in enumerate(counts.cumsum()):
            own = rows.take(order[stop - counts[label] : stop], axis=0)
            means[label] = np.ones(len(own)) @ own / len(own)
            own -= means[label]
            scatters[label if separate else 0] += own.T @ own
        return cls(counts, means, scatters, **rest)

    def populations(self, pooling: float, shrinkages: Array) -> NormalClasses:
        """The classes at one amount of pooling and several of shrinkage."""
        total, scatter = self.counts.sum(), self.scatters.sum(axis=0, keepdims=True)
        size = (1 - pooling) * self.counts + pooling * total
        own, common = (1 - pooling) / size, pooling / size
        covariances = scatter / total
        if pooling < 1:
            covariances = own[:, None, None] * self.scatters + common[:, None, None] * scatter
        spectra, axes = np.linalg.eigh(covariances + self.hidden)
        width = self.means.shape[1] if self.basis is None else len(self.basis)
        # Columns have range 1, so this floor is met only where no class varies at all.
        variance = max(np.trace(scatter[0]) / total / max(width, 1), 1e-12)
        influence = (np.diag(own) + common[:, None]) / self.coverage
        shape = axes, np.maximum(spectra, 0), variance, influence
        return NormalClasses(self.counts, self.means, self.basis, pooling, *shape, shrinkages)


@dataclass(frozen=True, eq=False)
class NormalClasses:
    """Fitted classes. Where ``pooling`` is 1, one set of axes serves them all.

    Attributes:
        means: Shape (classes, rank).
        axes: Eigenvectors as columns, shape (classes or 1, rank, rank).
        spectra: The variances along them before shrinkage, shape (classes or 1, rank).
        influence: The weight in class i's covariance of a row of class j, before shrinkage.
        shrinkages: Shape (settings,).
        units: From the rows that the methods take to the coordinates that were fitted.
    """

    counts: Array
    means: Array
    basis: Array | None
    pooling: float
    axes: Array
    spectra: Array
    mean_variance: float
    influence: Array
    shrinkages: Array
    units: Callable[[Array], Array] = np.asarray

    @cached_property
    def floors(self) -> Array:
        """What shrinkage adds to every variance, outside ``basis`` too: shape (settings,)."""
        return np.maximum(self.shrinkages, LEAST_SHRINKAGE) * self.mean_variance

    @cached_property
    def variances(self) -> Array:
        """Along the axes: shape (classes or 1, settings, rank)."""
        return (1 - self.shrinkages[:, None]) * self.spectra[:, None] + self.floors[:, None]

    def closeness(self, rows: Array, labels: Array | None = None) -> Closeness:
        """Of rows that may have missing values, which are integrated out.

        With ``labels`` they are training rows, and each meets the classes fitted without it. That
        changes each covariance by rank one, so it needs no new fit (Friedman 1989).
        """
        rows = self.units(rows)
        missing = np.isnan(rows)
        incomplete = missing.any()
        inside = rows = np.where(missing, 0, rows) if incomplete else rows
        if self.basis is not None:
            inside = rows @ self.basis
        # Without pooling a row moves only its own class, for which the three forms are one.
        forms = self._forms(inside, labels if self.pooling else None)
        if self.basis is not None:
            beyond = ((rows - inside @ self.basis.T) ** 2).sum(axis=1)
            forms += beyond / self.floors[:, None, None]
        volume = np.log(self.variances).sum(axis=2).T[:, :, None]
        seen = np.array([rows.shape[1]])
        if incomplete:
            seen = seen - missing.sum(axis=1)
            volume = np.broadcast_to(volume, forms.shape[1:]).copy()
            for which, gaps in self._gaps(missing):
                for setting, label in np.ndindex(forms.shape[1:3]):
                    centres = [label] if labels is None else [label, labels[which]]
                    precision, slopes = self._along(gaps, inside[which], label, centres, setting)
                    known = slopes.mT @ np.linalg.solve(precision, slopes)
                    forms[:, setting, label, which] -= known[:, *PAIRS[:, : len(forms)]].T
                    volume[setting, label, which] += np.linalg.slogdet(precision)[1]
        distance = forms[0]
        if labels is not None:
            # Sherman and Morrison's formula, and the matrix determinant lemma.
            stretch = self.counts / np.maximum(self.counts - 1, 1)
            kept = 1 - self.shrinkages[:, None, None]
            weight = (kept * self.influence * stretch).take(labels, axis=2)
            cross, leverage = forms[1:] if self.pooling else (distance, distance)
            rest = np.maximum(1 - weight * leverage, LEAST_SHRINKAGE)
            distance += weight * cross**2 / rest
            distance *= (1 + np.diag(stretch**2 - 1)).take(labels, axis=1)  # its class's mean moves
            volume = volume + np.log(rest)
        distance = np.maximum(distance, 0, out=distance)
        if self.pooling == 1:  # the score then covers a class's mean, and not its covariance
            return Closeness(distance, seen, distance + volume, distance, seen)
        norm, parameters = (distance**2 + seen) / 2, seen * (seen + 3) / 2
        return Closeness(distance, seen, distance + volume, norm, parameters)

    def linear_deviance(self, rows: Array) -> Array:
        """Shape (classes, rows), less the term that a pooled covariance makes common to all."""
        slopes = (self.means @ self.axes[0] / self.variances[0, 0]) @ self.axes[0].T
        lengths = np.einsum("ck,ck->c", slopes, self.means)[:, None]
        slopes = slopes if self.basis is None else slopes @ self.basis.T
        return lengths - 2 * slopes @ self.units(rows).T

    def expected(self, rows: Array, labels: Array) -> tuple[Array, Array]:
        """Rows with missing values at their means given the rest, and the covariance left out."""
        missing = np.isnan(rows)
        filled, width = np.where(missing, 0, rows), rows.shape[1]
        hidden = np.zeros(width**2)
        for which, gaps in self._gaps(missing):
            precision, slope = self._along(gaps, filled[which], 0, [labels[which]], 0)
            covariance = np.linalg.inv(precision)
            filled[which[:, None], gaps] = -(covariance @ slope)[:, :, 0]
            cells = gaps[:, :, None] * width + gaps[:, None]
            hidden += np.bincount(cells.ravel(), covariance.ravel(), width**2)
        return filled, hidden.reshape(width, width)

    def _forms(self, inside: Array, labels: Array | None) -> Array:
        """u'Pu, and with labels u'Pr and r'Pr too: shape (1 or 3, settings, classes, rows).

        P is a class's precision, u a row's offset from that class, and r from its own.
        """
        (classes, rank), sets, weights = self.means.shape, len(self.axes), 1 / self.variances
        turn, centres = self.axes.mT.reshape(sets * rank, rank), self.axes.mT @ self.means.T
        own = (self.means[:, None] @ self.axes).mT
        forms = np.empty((1 if labels is None else 3, classes, len(self.floors), len(inside)))
        cells = max(CACHED_CELLS, LEAST_PRODUCT_ROWS * classes * rank)
        for at in row_blocks(len(inside), classes * rank, cells):
            turned = (turn @ inside[at].T).reshape(sets, rank, at.stop - at.start)
            if labels is not None:
                residuals = turned - centres.take(labels[at], axis=2)
            offsets = np.subtract(turned, own, out=turned if sets == classes else None)
            if labels is not None:
                forms[1, ..., at] = weights @ (offsets * residuals)
                forms[2, ..., at] = weights @ residuals**2
            forms[0, ..., at] = weights @ np.square(offsets, out=offsets)
        return forms.swapaxes(1, 2)

    def _gaps(self, missing: Array) -> Iterator[tuple[Array, Array]]:
        """Blocks of rows that lack equally many values, with the columns that each lacks."""
        counts = missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for block in row_blocks(len(alike), count * (count + self.means.shape[1])):
                yield alike[block], np.nonzero(missing[alike[block]])[1].reshape(-1, count)

    def _along(
        self, gaps: Array, inside: Array, label: int, centres: list[Any], setting: int
    ) -> tuple[Array, Array]:
        """Half the Hessian of a class's distance in the missing values, now at 0, and half its
        gradient about the mean of each class in ``centres``."""
        own = 0 if self.pooling == 1 else label
        axes, weights = self.axes[own], 1 / self.variances[own, setting]
        pulls = np.stack([(inside - self.means[c]) @ axes * weights for c in centres], axis=2)
        if self.basis is None:
            loadings, beyond = axes[gaps], 0.0
        else:
            loadings, beyond = self.basis[gaps] @ axes, 1 / self.floors[setting]
            pulls -= (beyond * inside @ axes)[:, :, None]
        precision = (loadings * (weights - beyond)) @ loadings.mT + beyond * np.eye(gaps.shape[1])
        return precision, loadings @ pulls


def fit_moments(rows: Array, labels: Array, separate: bool) -> Moments:
    """The moments of rows that may have missing values."""
    missing = np.isnan(rows)
    incomplete = np.flatnonzero(missing.any(axis=1)) if missing.any() else labels[:0]
    filled = np.where(missing, np.nanmean(rows, axis=0), rows) if len(incomplete) else rows
    if rows.shape[1] > len(rows):
        basis = np.linalg.qr(filled.T)[0]
        return Moments.of(filled @ basis, labels, separate, basis=basis)
    hidden: Array | float = 0.0
    # Steps of the EM algorithm, for the pooled model.
    for _ in range(FILLING_STEPS if len(incomplete) else 0):
        pooled = Moments.of(filled, labels, False, hidden=hidden).populations(1, FILLING_SHRINKAGE)
        filled[incomplete], lost = pooled.expected(rows[incomplete], labels[incomplete])
        hidden = lost / len(rows)
    seen = 1 - np.count_nonzero(missing) / max(missing.size, 1)
    return Moments.of(filled, labels, separate, hidden=hidden, coverage=seen**2)
