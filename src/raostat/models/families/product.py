"""Independent variables, each from a family of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from raostat.models.families.family import Family, Point
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed


class Product(Family):
    """Each column of an observation has its own family, of one variable.

    A point is a dict of the factors' points, by name; or by position, if they came as a list.
    Squared information and score distances add over the factors.

    Examples:
        >>> import raostat as rs
        >>> family = rs.families.Product(
        ...     {"mass": rs.families.Normal(sd=1), "eggs": rs.families.Poisson()}
        ... )
        >>> family.fit([[3.0, 1], [5.0, 4]])
        {'mass': {'mean': 4.0}, 'eggs': {'mean': 2.5}}
    """

    takes_vectors = True

    def __init__(self, factors: Mapping[Any, Family] | Sequence[Family]) -> None:
        self.factors = dict(factors if isinstance(factors, Mapping) else enumerate(factors))
        if len(self.factors) < 2 or not all(
            isinstance(own, Family) and not own.takes_vectors for own in self.factors.values()
        ):
            raise InputError("A product takes two or more families, each of one variable.")
        self.discrete = all(own.discrete for own in self.factors.values())
        self.chi_squared_size = max(
            (own.chi_squared_size for own in self.factors.values() if own.free), default=0
        )

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self.factors.values()))})"

    def parts(self) -> Iterator[tuple[int, Any, Family, slice]]:
        """The column, name, family and parameters of each factor that has a free one."""
        start = 0
        for column, (name, factor) in enumerate(self.factors.items()):
            if factor.free:
                yield column, name, factor, slice(start, start := start + factor.size(1))

    def vector(self, at: Point) -> Array:
        given = dict(enumerate(at)) if isinstance(at, list | tuple) else at
        names = [name for _, name, _, _ in self.parts()]
        if not isinstance(given, Mapping) or set(given) != set(names):
            raise InputError(f"A point of a product is a dict of points for {listed(names)}.")
        return np.concatenate([factor.vector(given[name]) for _, name, factor, _ in self.parts()])

    def parameters(self, vector: Array) -> dict[Any, Any]:
        return {name: factor.parameters(vector[own]) for _, name, factor, own in self.parts()}

    def errors(self, covariance: Array) -> dict[Any, Any]:
        return {name: factor.errors(covariance[own, own]) for _, name, factor, own in self.parts()}

    def fixing(self, values: Point) -> Product:
        if strays := values.keys() - self.factors.keys():
            raise InputError(f"The product has no factor {listed(strays)}.")
        return Product({n: own.fixing(values.get(n, {})) for n, own in self.factors.items()})

    def widened(self, restricted: Any, points: Array) -> Array:
        moving, parts = {name: own for _, name, _, own in restricted.parts()}, []
        for _, name, factor, own in self.parts():
            part = factor.widened(restricted.factors[name], points[..., moving.get(name, slice(0))])
            parts.append(np.broadcast_to(part, (*points.shape[:-1], own.stop - own.start)))
        return np.concatenate(parts, axis=-1)

    @property
    def free(self) -> list[Any]:
        """The names of the factors that have a free parameter."""
        return [name for _, name, _, _ in self.parts()]

    def variables(self, vector: Array) -> int:
        return len(self.factors)

    def size(self, variables: int) -> int:
        return sum(factor.size(1) for _, _, factor, _ in self.parts())

    def fault(self, x: Array) -> tuple[int, str] | None:
        if x.shape[1] != len(self.factors):
            return 0, f"{len(self.factors)} values"
        for column, (name, factor) in zip(x.T, self.factors.items(), strict=True):
            if found := factor.fault(column):
                return found[0], f"{found[1]} in column {name!r}"
        return None

    def _on_samples(self, method: str, x: Array, points: Array | None = None) -> list[Array]:
        return [
            getattr(factor, method)(x[..., column], *([] if points is None else [points[..., own]]))
            for column, _, factor, own in self.parts()
        ]

    def _on_points(self, method: str, *points: Array, **rest: Any) -> list[Array]:
        return [
            getattr(factor, method)(*(batch[..., own] for batch in points), **rest)
            for _, _, factor, own in self.parts()
        ]

    def log_densities(self, x: Array, points: Array) -> Array:
        spans = {name: own for _, name, _, own in self.parts()}
        return sum(  # type: ignore[return-value]
            factor.log_densities(x[..., column], points[..., spans.get(name, slice(0))])
            for column, (name, factor) in enumerate(self.factors.items())
        )

    def draw(self, vector: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        spans = {name: own for _, name, _, own in self.parts()}
        columns = [
            f.draw(vector[spans.get(n, slice(0))], shape, rng) for n, f in self.factors.items()
        ]
        return np.stack(columns, axis=-1)

    def scores(self, x: Array, points: Array) -> Array:
        return np.concatenate(self._on_samples("scores", x, points), axis=-1)

    def fisher_information(self, points: Array) -> Array:
        matrix = np.zeros((*points.shape, points.shape[-1]))
        for _, _, factor, own in self.parts():
            matrix[..., own, own] = factor.fisher_information(points[..., own])
        return matrix

    def maximum_likelihood(self, samples: Array) -> Array:
        return np.hstack(self._on_samples("maximum_likelihood", samples))

    def minimum_hellinger(self, samples: Array) -> Array:
        return np.hstack(self._on_samples("minimum_hellinger", samples))

    def misfit(self, samples: Array, points: Array) -> Array:
        return _joint(np.array(self._on_samples("misfit", samples, points)))

    def hellinger_distance(self, first: Array, second: Array) -> Array:
        return np.sqrt(_joint(np.square(self._on_points("hellinger_distance", first, second))))

    def information_distance(self, first: Array, second: Array) -> Array:
        return np.linalg.norm(self._on_points("information_distance", first, second), axis=0)

    def effect_size(self, first: Array, second: Array) -> Array:
        return np.linalg.norm(self._on_points("effect_size", first, second), axis=0)

    def check_spread(self, sample: Array) -> None:
        self._on_samples("check_spread", sample)

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        return np.hstack(self._on_points("geodesic", start, end, times=times))

    def to_free(self, points: Array) -> Array:
        return np.concatenate(self._on_points("to_free", points), axis=-1)

    def from_free(self, free: Array) -> Array:
        return np.concatenate(self._on_points("from_free", free), axis=-1)


def _joint(squares: Array) -> Array:
    """Squared Hellinger distances combine as their affinities, ``1 - h² / 8``, multiply."""
    with np.errstate(divide="ignore"):
        return -8 * np.expm1(np.log1p(-np.minimum(squares / 8, 1)).sum(axis=0))
