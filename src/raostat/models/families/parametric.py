"""Families of named parameters. A log density is enough; closed forms replace numerical routes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from itertools import product
from typing import Any, Self

import numpy as np

from raostat.geometry import paths
from raostat.geometry.geodesics import MetricSpace
from raostat.models.families import fitting, numerical, quadrature
from raostat.models.families.family import Family, Point
from raostat.models.families.intervals import REAL, Interval
from raostat.models.families.kernel_density import Roots, frequencies, kernel_estimate
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.lines import shown

Values = dict[str, Any]
# The likelihood ratio's mean is (1 + b / n) times its limit's, with b near 1 (Bartlett). At this
# size that moves a p-value of 0.05 by 0.0003, which is a seventh of the default simulation's error.
REGULAR_SIZE = 500
QUICK_PARAMETERS = 6  # up to here a geodesic of a closed-form metric takes milliseconds


class Parametric(Family):
    """The hooks take every parameter by keyword, shaped to broadcast against observations.

    Attributes:
        domains: The range of each parameter that may be free.
        constants: The range of each that must be fixed.
        values: The range of an observation.
        powers: For parameters that have units, the power of x's unit. The scale comes last.
        numerical: Whether scores and information come from differences and quadrature.
    """

    domains: Mapping[str, Interval]
    constants: Mapping[str, Interval] = {}
    values = REAL
    powers: Mapping[str, int] = {}
    numerical = False

    def __init__(self, **given: Any) -> None:
        self.fixed = {n: self._checked(n, value) for n, value in given.items() if value is not None}
        if absent := self.constants.keys() - self.fixed.keys():
            raise InputError(f"{type(self).__name__} needs a value for {listed(absent)}.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({shown(self.fixed)})"

    @property
    def free(self) -> list[str]:
        """The names of the parameters that are not fixed."""
        return [name for name in self.domains if name not in self.fixed]

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.values.whole

    @property
    def equivariant(self) -> bool:  # type: ignore[override]
        return set(self.free) <= self.powers.keys()

    def _log_density(self, x: Array, *args: Any, **values: Any) -> Array:
        raise NotImplementedError

    @abstractmethod
    def _starts(self, samples: Array) -> list[Values]:
        """Rough estimates, each parameter of shape (count,). With `_solved`, the exact one."""

    def _solved(self) -> bool:
        return False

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

    def unpack(self, points: Array) -> Values:
        """Every parameter by name. Free ones keep the points' leading axes."""
        return {**self.fixed, **{name: points[..., i] for i, name in enumerate(self.free)}}

    def pack(self, values: Values) -> Array:
        """The inverse of `unpack`."""
        return np.stack(np.broadcast_arrays(*(values[name] for name in self.free)), axis=-1)

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        domain = {**self.domains, **self.constants}.get(name)
        if domain is None:
            raise InputError(f"There is no parameter {name!r}: there are {listed(self.domains)}.")
        try:
            number = np.array(value, dtype=float)
        except (TypeError, ValueError):
            number = np.array(np.nan)
        if number.ndim != axes or not number.size or not domain.holds(number).all():
            form = ("", "a vector, each value ", "a matrix, each value ")[axes]
            raise InputError(f"{name} must be {form}{domain}, not {value!r:.80}.")
        return number if axes else float(number)

    def vector(self, at: Point) -> Array:
        self.size(1)
        if not isinstance(at, Mapping) or not set(self.free) <= at.keys():
            raise InputError(
                f"A point of {self!r} is a dict of {listed(self.free)}, not {at!r:.80}."
            )
        values = {name: self._checked(name, value) for name, value in at.items()}
        for name in values.keys() & self.fixed.keys():
            if not np.array_equal(values[name], self.fixed[name]):
                raise InputError(f"{name} is fixed in {self!r}, so a point cannot change it.")
        return self.pack(values)

    def parameters(self, vector: Array) -> Values:
        values = self.unpack(vector)
        return {n: values[n] if np.ndim(values[n]) else float(values[n]) for n in self.free}

    def fixing(self, values: Point) -> Self:
        if again := values.keys() & self.fixed.keys():
            raise InputError(f"{listed(again)} is already fixed in {self!r}.")
        restricted = copy(self)
        restricted.fixed = self.fixed | {n: self._checked(n, value) for n, value in values.items()}
        return restricted

    def widened(self, restricted: Any, points: Array) -> Array:
        return self.pack(restricted.unpack(points))

    def size(self, variables: int) -> int:
        if not self.free:
            raise InputError(f"Every parameter of {self!r} is fixed: leave one out.")
        return len(self.free)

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

    def _each(self, change: Callable[[Interval, Array], Array], points: Array) -> Array:
        if len(domains := {self.domains[name] for name in self.free}) == 1:
            return change(domains.pop(), points)
        values = self.unpack(points)
        return self.pack({name: change(self.domains[name], values[name]) for name in self.free})

    def to_free(self, points: Array) -> Array:
        return self._each(Interval.to_line, points)

    def from_free(self, free: Array) -> Array:
        return self._each(Interval.from_line, free)

    def free_scales(self, points: Array) -> tuple[Array, Array]:
        # A logarithm has a scale of its own, however little a fit depends on it.
        most = self._each(lambda own, at: np.full(at.shape, np.inf if own == REAL else 2), points)
        return np.where(np.isinf(most), self._units(points), 1), most

    def _units(self, points: Array) -> Array:
        """Each parameter's unit, where the member's scale is the unit of x."""
        if not self.powers:
            return np.ones(points.shape)
        scale, power = list(self.powers.items())[-1]
        unit = self.unpack(points)[scale] ** power * np.ones(points.shape[:-1])
        return self.pack({name: unit ** self.powers.get(name, 0) for name in self.free})

    def standardised(self, vector: Array) -> tuple[Family, Array]:
        family = copy(self)
        for scale, power in list(self.powers.items())[-1:]:
            unit = self.unpack(vector)[scale] ** power
            family.fixed = {n: v / unit ** self.powers.get(n, 0) for n, v in self.fixed.items()}
        return family, self._units(vector)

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
        if self._solved():
            return starts[0]
        found = np.full(starts[0].shape, np.nan)
        with np.errstate(all="ignore"):
            if len(starts) == 1 and not self.numerical:
                found = fitting.scored(self, samples, starts[0])
        if (rest := np.isnan(found[:, 0])).any():
            left, starts = samples[rest], [start[rest] for start in starts]

            def loss(points: Array, rows: Array) -> Array:
                return -self.log_densities(left[rows], points).mean(axis=-1)

            found[rest] = fitting.search(self, loss, starts, left, left[0].size)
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
        first, second = np.broadcast_arrays(first, second)
        with np.errstate(divide="ignore"):
            closed = self._log_affinity(self.unpack(first), self.unpack(second))
        if closed is None:
            return numerical.hellinger(self, first, second)
        return np.sqrt(-8 * np.expm1(np.minimum(closed, 0))) + 0.0

    def information_distance(self, first: Array, second: Array) -> Array:
        first, second = np.broadcast_arrays(first, second)
        with np.errstate(divide="ignore", over="ignore"):
            closed = self._distance(self.unpack(first), self.unpack(second))
        if closed is not None:
            return closed
        return paths.distances(self._space(first), first, second)

    def effect_size(self, first: Array, second: Array) -> Array:
        first, second = np.broadcast_arrays(first, second)
        with np.errstate(all="ignore"):
            if (closed := self._distance(self.unpack(first), self.unpack(second))) is not None:
                return closed
        if first.shape[1] <= QUICK_PARAMETERS and not self.numerical:
            return self.information_distance(first, second)
        return paths.short_path_lengths(self, first, second)

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        return paths.points_between(self._space(start), start, end, times)

    def _metric(self, free: Array) -> Array:
        """The information in free coordinates."""
        slopes = np.exp(self._each(Interval.log_slope, free))[..., None]
        return self.fisher_information(self.from_free(free)) * slopes * slopes.mT

    def _space(self, points: Array) -> MetricSpace:
        fitting.check_size(self, points)
        logarithmic = all(self.domains[name] != REAL for name in self.free)
        return MetricSpace(
            self._metric,
            self.to_free,
            self.from_free,
            points.shape[-1] ** 2,
            logarithmic,
            self.numerical,
        )
