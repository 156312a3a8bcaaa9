"""Families of named parameters. A log density is enough; closed forms replace numerical routes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.geometry.geodesics import MetricSpace, geodesic_lengths, geodesic_points, straight
from raostat.geometry.interpolate import tabulated
from raostat.geometry.optimise import minimise
from raostat.models.families import numerical, quadrature
from raostat.models.families.family import Family, Point
from raostat.models.families.intervals import REAL, Interval
from raostat.models.families.kernel_density import Roots, frequencies, kernel_estimate
from raostat.runtime.arrays import Array
from raostat.runtime.errors import ConvergenceError, InputError, listed
from raostat.runtime.lines import shown

Values = dict[str, Any]
MOST_SOLVED_PARAMETERS = 27
MANY_PAIRS = 10


class Parametric(Family):
    """The hooks take every parameter by keyword, shaped to broadcast against observations.

    Attributes:
        domains: The range of each parameter that may be free.
        constants: The range of each that must be fixed.
        values: The range of an observation.
    """

    domains: Mapping[str, Interval]
    constants: Mapping[str, Interval] = {}
    values = REAL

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
        """Coordinates for geodesics and for differences."""
        return self._each(Interval.to_line, points)

    def from_free(self, free: Array) -> Array:
        return self._each(Interval.from_line, free)

    def free_slopes(self, free: Array) -> Array:
        """The derivative of `from_free`, shape (..., parameters, free coordinates)."""
        return np.exp(self._each(Interval.log_slope, free))[..., None] * np.eye(free.shape[-1])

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

        def loss(free: Array, rows: Array) -> Array:
            return -self.log_densities(samples[rows], self.from_search(free)).mean(axis=-1)

        return self._best(loss, starts, samples[0].size)

    def minimum_hellinger(self, samples: Array) -> Array:
        roots = self._estimate(samples)

        def loss(free: Array, rows: Array) -> Array:
            logs = self.log_densities(roots.nodes[rows], self.from_search(free))
            return -4 * np.log(roots.affinity(logs, rows))

        return self._best(loss, self._robust_starts(samples), roots.nodes[0].size)

    def _robust_starts(self, samples: Array) -> list[Array]:
        """Outliers drag the usual starts out of the bulk's reach, so begin without them too."""
        gaps = np.abs(samples - np.median(samples, axis=1, keepdims=True))
        gaps /= np.quantile(gaps, 0.6, axis=1, keepdims=True) + 1e-9
        order = np.argsort(gaps.reshape(*gaps.shape[:2], -1).max(axis=2), axis=1, kind="stable")
        kept = order[:, : max(samples.shape[1] * 7 // 10, samples[0, 0].size + 3)]
        return [
            *self.starts(samples[np.arange(len(samples))[:, None], kept]),
            self.starts(samples)[0],
        ]

    def _best(self, loss: Callable[..., Array], starts: list[Array], width: int) -> Array:
        _check_size(self, starts[0])
        fits = []
        for start in starts:
            with np.errstate(all="ignore"):
                free = self.to_search(start)
                units = natural_units(lambda at: loss(at, slice(None)), free)
            fits.append(minimise(loss, free, width, self.capped(units)))
        found, losses = map(np.array, zip(*fits, strict=True))
        if not np.isfinite(losses.min(axis=0)).all():
            raise ConvergenceError(f"No member of {self!r} was found that could give the sample.")
        return self.from_search(found[losses.argmin(axis=0), np.arange(losses.shape[1])])

    def to_search(self, points: Array) -> Array:
        return self.to_free(points)

    def from_search(self, free: Array) -> Array:
        return self.from_free(free)

    def capped(self, units: Array) -> Array:
        """A logarithm has a scale of its own, however little the fit depends on it."""
        return self._each(lambda domain, own: own if domain == REAL else own.clip(max=2), units)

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
        space, starts, ends = self._space(first), self.to_free(first), self.to_free(second)
        if len(first) > MANY_PAIRS and self._information(**self.unpack(first)) is None:
            space = replace(space, metric=tabulated(space.metric, np.vstack([starts, ends])))
        links, found = _links(space, starts, ends), np.empty(len(starts))
        for count in np.unique(links).tolist():
            rows = links == count
            found[rows] = geodesic_lengths(space, straight(starts[rows], ends[rows], count))
        return found

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        space, ends = self._space(start), (self.to_free(start), self.to_free(end))
        chain = straight(*ends, int(_links(space, *ends)[0]))[0]
        return self.from_free(geodesic_points(space, chain, times))

    def _space(self, points: Array) -> MetricSpace:
        _check_size(self, points)

        def metric(free: Array) -> Array:
            slopes = self.free_slopes(free)
            return slopes.mT @ self.fisher_information(self.from_free(free)) @ slopes

        logarithmic = all(self.domains[name] != REAL for name in self.free)
        return MetricSpace(metric, points.shape[-1] ** 2, logarithmic)


def _links(space: MetricSpace, starts: Array, ends: Array) -> Array:
    """Enough for each to be short: a long one could hide behind its midpoint's metric."""
    lengths = space.lengths(straight(starts, ends, 8)).sum(axis=1)
    return 2 ** np.ceil(np.log2(np.nan_to_num(2 * lengths, nan=64).clip(2, 64))).astype(int)


def _check_size(family: Family, points: Array) -> None:
    if points.shape[-1] > MOST_SOLVED_PARAMETERS:
        raise InputError(
            f"This has no closed form for {family!r}, and the solver takes at most "
            f"{MOST_SOLVED_PARAMETERS} parameters, not {points.shape[-1]}."
        )
