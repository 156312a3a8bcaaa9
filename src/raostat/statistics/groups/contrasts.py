"""The linear model behind a comparison of groups: what is adjusted for, and what is tested."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.geometry.gram import NEGLIGIBLE, Gram, orthonormal, squared_lengths
from raostat.models.base import Model
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.statistics.base import Baseline, Estimator

# Each halves the error or better, unless a stratum has only two rows, where one is exact.
VARIANCE_STEPS = 12


def level_means(values: Array, codes: Array) -> Array:
    """The mean of the rows of ``values`` at each code. Every code from 0 up must occur."""
    sizes = np.bincount(codes)
    if len(sizes) == 1:
        return values.mean(axis=0, keepdims=True)
    if values.ndim == 1:
        return np.bincount(codes, values) / sizes
    from scipy.sparse import csr_array

    return csr_array((1 / sizes[codes], (codes, np.arange(len(codes))))) @ values


@dataclass(frozen=True, eq=False)
class Nuisance:
    """The projection M that removes each stratum's mean and the covariates.

    Attributes:
        strata: Codes, shape (n,).
        basis: Orthonormal rows for the covariates, with no mean in any stratum.
    """

    strata: Array
    basis: Array

    @classmethod
    def of(cls, strata: Array, covariates: Array) -> Nuisance:
        """From covariates of shape (n, p), each with a variance near 1."""
        centred = cls(strata, np.empty((0, len(strata)))).residuals(covariates)
        return cls(strata, orthonormal(centred.T, scale=len(strata)))

    @property
    def freedom(self) -> int:
        """The rank of M."""
        return len(self.strata) - int(self.strata.max()) - 1 - len(self.basis)

    @cached_property
    def diagonal(self) -> Array:
        """Of M: one less each row's leverage."""
        return 1 - 1 / np.bincount(self.strata)[self.strata] - squared_lengths(self.basis.T)

    def residuals(self, values: Array) -> Array:
        """``M values``, as a new array."""
        means = level_means(values, self.strata)
        centred = values - (means if len(means) == 1 else means[self.strata])
        if len(self.basis):
            centred -= self.basis.T @ (self.basis @ centred)
        return centred

    def cleared(self, values: Array) -> Array:
        """The residuals; or zeros, if those are only what rounding left of identical rows."""
        left, size = self.residuals(values), squared_lengths(values[0]) * len(values)
        if squared_lengths(left.ravel()) <= NEGLIGIBLE**2 * size:
            left[:] = 0
        return left

    def variances(self, squares: Array) -> Array:
        """Each row's own variance, without bias, from its squared residual.

        This solves ``sum_j M_ij^2 variance_j = square_i`` (Hartley, Rao and Kiefer), by iteration.
        """
        sizes, basis = np.bincount(self.strata)[self.strata], self.basis
        step = np.where(self.diagonal > NEGLIGIBLE, 1 / (self.diagonal + TINY), 0)
        variances = squares * step
        for _ in range(VARIANCE_STEPS):
            mixed = level_means(variances, self.strata)[self.strata] / sizes
            if len(basis):
                weighted = basis * variances
                within = 2 * level_means(weighted.T, self.strata)[self.strata].T
                mixed += np.einsum("pi,pi->i", basis, within + weighted @ basis.T @ basis)
            variances += step * (squares - (2 * self.diagonal - 1) * variances - mixed)
        return variances


@dataclass(frozen=True, eq=False)
class Contrasts(Baseline):
    """From arrangements of labels among units to the directions in which they set rows apart.

    With covariates, a label is what they leave unexplained of a unit's group, as in Collins,
    Dekker and Smith's scheme. So a group that goes with a covariate is still exchangeable.

    Attributes:
        nuisance: What is adjusted for.
        labels: The observed labels, shape (units,).
        codings: Each label's place in the model, shape (q, labels).
        members: The unit of each row, or None if rows are units.
    """

    nuisance: Nuisance
    labels: Array
    codings: Array
    members: Array | None

    @classmethod
    def of(
        cls, nuisance: Nuisance, labels: Array, codings: Array, members: Array | None
    ) -> Contrasts:
        """From codings of shape (labels, any), which may be redundant."""
        rows = labels if members is None else labels[members]
        left = nuisance.residuals(codings[rows])
        values, turns = np.linalg.eigh(left.T @ left)
        kept = values > NEGLIGIBLE * len(rows)
        whitening = turns[:, kept] / np.sqrt(values[kept])
        if len(nuisance.basis):
            own = left if members is None else level_means(left, members)
            # Units whose labels differ only by rounding stay alike, so that few can be enumerated.
            _, first, labels = np.unique(own.round(9) + 0.0, True, True, axis=0)
            codings = own[first]
        else:
            codings = codings - codings[rows].mean(axis=0)
        return cls(nuisance, labels, np.ascontiguousarray((codings @ whitening).T), members)

    def __len__(self) -> int:
        return len(self.codings)

    def points(self, model: Model, estimate: Estimator) -> Estimator:
        raise InputError("This statistic compares counts, and cannot compare groups of rows.")

    def freedom(self, model: Model) -> int:
        raise InputError("Groups of rows have no chi-squared limit: use MonteCarlo() or Exact().")

    @cached_property
    def observed(self) -> Array:
        """The directions of the observed labels, shape (q, n)."""
        return self.directions(self.labels[None])[:, 0]

    def directions(self, batch: Array) -> Array:
        """Orthonormal, and free of the nuisance: shape (q, count, n)."""
        rows = batch if self.members is None else batch[:, self.members]
        found = self.codings.take(rows, axis=1)
        if self.members is None and not len(self.nuisance.basis):
            # An exchange within strata leaves each stratum's mean, and every inner product.
            if self._offsets is not None:
                found -= self._offsets[:, None]
            return found
        for at, own in enumerate(found):
            own[:] = self.nuisance.residuals(own.T).T
            for earlier in found[:at]:
                own -= earlier * np.einsum("bi,bi->b", own, earlier)[:, None]
            lengths = squared_lengths(own)
            own *= np.where(lengths > NEGLIGIBLE, (lengths + TINY) ** -0.5, 0)[:, None]
        return found

    def fitted(self, values: Array) -> Array:
        """What the observed labels explain of some values for each row."""
        return self.observed.T @ (self.observed @ values)

    def association(self, values: Array) -> float:
        """The p-value of the F test that one number for each row has to do with the labels."""
        from scipy.special import fdtrc

        left = self.nuisance.residuals(values)
        explained = squared_lengths(self.observed @ left)
        freedom = self.nuisance.freedom - len(self)
        if explained <= NEGLIGIBLE**2 * (values @ values):
            return 1.0
        ratio = explained / max(left @ left - explained, NEGLIGIBLE * explained)
        return float(fdtrc(len(self), freedom, ratio * freedom / len(self)))

    def deviations(self, gram: Gram) -> Array:
        """Each row's distance from its fitted centre, scaled to estimate its group's spread.

        ``gram`` is free of the nuisance. Rows that share an estimated centre have distances that
        are too alike, by a factor which is undone here, as in O'Brien's test.
        """
        basis = self.observed
        images = gram.dot(basis)
        fitted = np.einsum("qi,qi->i", basis, (images @ basis.T) @ basis - 2 * images)
        free = np.maximum(self.nuisance.diagonal - squared_lengths(basis.T), NEGLIGIBLE)
        squares = gram.diagonal + fitted
        squares[squares < NEGLIGIBLE * gram.diagonal.mean()] = 0
        distances = np.sqrt(squares / free)
        left = self.nuisance.residuals(distances)
        left -= self.fitted(left)
        free = np.maximum(free, 2 / 3)  # as for three rows, the fewest that can differ
        return distances + left * (1 - free) / (2 * free - 1)

    @cached_property
    def _offsets(self) -> Array | None:
        strata = self.nuisance.strata
        return level_means(self.codings.T[self.labels], strata)[strata].T if strata.any() else None
