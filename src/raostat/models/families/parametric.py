"""Families from a log density, which is enough. Closed forms replace numerical routes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from raostat.geometry.metrics import MetricSpace
from raostat.models.families import fitting, numerical, quadrature
from raostat.models.families.intervals import REAL, Interval
from raostat.models.families.kernel_density import Roots, frequencies, kernel_estimate
from raostat.models.families.named import Named, Values
from raostat.models.paths import Charted
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

# The likelihood ratio's mean is (1 + b / n) times its limit's, with b near 1 (Bartlett). At this
# size that moves a p-value of 0.05 by 0.0003, which is a seventh of the default simulation's error.
REGULAR_SIZE = 500
QUICK_PARAMETERS = 6  # up to here a geodesic of a closed-form metric takes milliseconds


class Parametric(Named, Charted):
    """The hooks take every parameter by keyword, shaped to broadcast against observations.

    Attributes:
        values: The range of an observation.
        solved: Whether `_starts` gives the maximum likelihood estimate.
    """

    values = REAL
    solved = False

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.values.whole

    def _log_density(self, x: Array, *args: Any, **values: Any) -> Array:
        raise NotImplementedError

    @abstractmethod
    def _starts(self, samples: Array) -> list[Values]:
        """Rough estimates, each parameter of shape (count,). If `solved`, the exact one."""

    def _score(self, x: Array, *args: Any, **values: Any) -> list[Array] | None:
        """One array for each of `domains`."""
        return None

    def _information(self, *args: Any, **values: Any) -> list[list[Any]] | None:
        """Over all of `domains`."""
        return None

    def _cdf(self, x: Array, *args: Any, **values: Any) -> Array | None:
        return None

    def _distance(self, p: Values, q: Values) -> Array | None:
        """None where no closed form is known with these parameters fixed."""
        return None

    def _log_affinity(self, p: Values, q: Values) -> Array | None:
        return None

    def _draw(self, rng: np.random.Generator, size: Any, /, *args: Any, **values: Any) -> Array:
        return quadrature.draw(lambda x: self._log_density(x, **values), self.values, size, rng)

    def _estimate(self, samples: Array) -> Roots:
        return frequencies(samples) if self.values.whole else kernel_estimate(samples, self.values)

    def fault(self, x: Array) -> tuple[int, str] | None:
        sound = self.values.holds(x).reshape(len(x), -1).all(axis=1)
        return None if sound.all() else (int(sound.argmin()), str(self.values))

    def log_densities(self, x: Array, points: Array) -> Array:
        return self._log_density(x, **self.unpack(points[..., None, :]))

    def scores(self, x: Array, points: Array) -> Array:
        closed = self._score(x, **self.unpack(points[..., None, :]))
        if closed is None:
            return numerical.scores(self, x, points)
        return self.pack(dict(zip(self.domains, closed, strict=True)))

    def cdf(self, x: Array, points: Array) -> Array:
        if self.takes_vectors:
            return super().cdf(x, points)
        closed = self._cdf(x, **self.unpack(points[..., None, :]))
        return numerical.cdf(self, x, points) if closed is None else closed

    def fisher_information(self, points: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            closed = self._information(**self.unpack(points))
        if closed is None:
            return numerical.information(self, points)
        kept = [index for index, name in enumerate(self.domains) if name not in self.fixed]
        matrix = np.empty((*points.shape, len(kept)))
        for row, column in product(range(len(kept)), repeat=2):
            matrix[..., row, column] = closed[kept[row]][kept[column]]
        return matrix

    def draw(self, vector: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.values.clipped(self._draw(rng, shape, **self.unpack(vector)).astype(float))

    def check_spread(self, sample: Array) -> None:
        fits_spread = len(self.free) > 1 or self.takes_vectors
        if fits_spread and not self.discrete and len(sample) > 1 and (sample == sample[0]).all():
            raise InputError(
                f"All {len(sample)} values are equal, so there is no spread for {self!r} to fit."
            )

    def starts(self, samples: Array) -> list[Array]:
        """Points from which to search for each sample's estimate."""
        self.size(1)
        if samples.shape[1] < len(self.free):
            raise InputError(
                f"{self!r} takes at least {len(self.free)} observations to fit, "
                f"not {samples.shape[1]}."
            )
        with np.errstate(all="ignore"):
            return [self.pack(values) for values in self._starts(samples)]

    def maximum_likelihood(self, samples: Array) -> Array:
        starts = self.starts(samples)
        if self.solved:
            return starts[0]
        if len(starts) > 1 or self.costly:
            return fitting.likeliest(self, samples, starts)
        with np.errstate(all="ignore"):
            found = fitting.scored(self, samples, starts[0])
        if (rest := np.isnan(found[:, 0])).any():
            found[rest] = fitting.likeliest(self, samples[rest], [starts[0][rest]])
        return found

    def minimum_hellinger(self, samples: Array) -> Array:
        roots = self._estimate(samples)
        starts = [*self.starts(fitting.bulk(samples)), self.starts(samples)[0]]

        def loss(points: Array, rows: Array) -> Array:
            return -4 * np.log(roots.affinity(self.log_densities(roots.nodes[rows], points), rows))

        return fitting.search(self, loss, starts, samples, roots.nodes[0].size)

    def misfit(self, samples: Array, points: Array) -> Array:
        roots = self._estimate(samples)
        with np.errstate(all="ignore"):
            return 8 * (1 - roots.affinity(self.log_densities(roots.nodes, points), slice(None)))

    def hellinger_distance(self, first: Array, second: Array) -> Array:
        if (closed := self._closed(self._log_affinity, first, second)) is None:
            return numerical.hellinger(self, *np.broadcast_arrays(first, second))
        return np.sqrt(-8 * np.expm1(np.minimum(closed, 0))) + 0.0

    def information_distance(self, first: Array, second: Array) -> Array:
        closed = self._closed(self._distance, first, second)
        return super().information_distance(first, second) if closed is None else closed

    def _closed(self, formula: Callable[..., Any], first: Array, second: Array) -> Array | None:
        with np.errstate(all="ignore"):
            return formula(*map(self.unpack, np.broadcast_arrays(first, second)))

    def _is_quick(self, points: Array) -> bool:
        few = points.shape[1] <= QUICK_PARAMETERS and not self.costly
        return few or self._closed(self._distance, points[:1], points[:1]) is not None

    def _metric(self, free: Array) -> Array:
        """The information in free coordinates."""
        slopes = np.exp(self._each(Interval.log_slope, free))[..., None]
        return self.fisher_information(self.from_free(free)) * slopes * slopes.mT

    def _space(self, points: Array) -> MetricSpace:
        fitting.check_size(self, points)
        logarithmic = all(self.domains[name] != REAL for name in self.free)
        return MetricSpace(self._metric, points.shape[-1] ** 2, logarithmic, self.costly)
