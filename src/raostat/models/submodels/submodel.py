"""A family of distributions over categories, given by a parametrisation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raostat.data.labels import as_labels
from raostat.geometry.differences import slopes
from raostat.geometry.geodesics import Space
from raostat.geometry.sphere import hellinger
from raostat.models.base import CountModel
from raostat.models.paths import Charted
from raostat.models.submodels.batching import one_by_one, quickest_way
from raostat.models.submodels.domains import Box
from raostat.models.submodels.surface import Curve, Surface
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_ROWS, whole_number
from raostat.runtime.seeds import Seed
from raostat.spaces.categories import Categories

# A member typed to three decimals lies within this Hellinger distance of its model.
MEMBERSHIP = 0.004
MOST_DIMENSIONS = 30  # differences cost the square of this
QUICK_DIMENSIONS = 3  # up to here a geodesic takes milliseconds


class Submodel(CountModel, Charted):
    """The distributions ``psi(tau)``, for parameters ``tau`` within bounds.

    Estimates are global optima, which may lie on the bounds. Of equally good ones, the estimate
    is the nearest to the middle of the bounds. Information distance is the length of the shortest
    path within the bounds, ``min ∫ 2 |d sqrt(psi)|``, to a relative 1e-6.

    Args:
        psi: A smooth function from a parameter vector, shape (d,), to probabilities, shape (k,).
        bounds: A finite ``(low, high)`` for each parameter.
        categories: Labels, by which labelled samples are matched.

    Examples:
        >>> import raostat as rs
        >>> model = rs.Submodel(
        ...     lambda t: [t[0] ** 2, 2 * t[0] * (1 - t[0]), (1 - t[0]) ** 2], [(0, 1)]
        ... )
        >>> round(rs.information_distance([0.09, 0.42, 0.49], [0.64, 0.32, 0.04], within=model), 6)
        1.492021
    """

    default_statistic = "likelihood-ratio"
    tie_tolerance = 1e-5
    space: Categories

    def __init__(
        self,
        psi: Callable[[Array], Any],
        bounds: Sequence[tuple[float, float]],
        *,
        categories: Sequence[Any] | None = None,
    ) -> None:
        self.psi, self.domain = psi, Box(_checked_bounds(bounds))
        trials = self.domain.draw(11, np.random.default_rng(0))
        try:
            expected = one_by_one(psi, trials)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"psi must take a vector of {self.dim} parameters, one for each pair of bounds, "
                f"and return a vector of probabilities, but it failed: {error}."
            ) from error
        if expected.ndim != 2 or expected.shape[1] < 2:
            raise InputError("psi must return a vector of two or more probabilities.")
        _checked_probabilities(expected, trials)
        self._way = quickest_way(psi, trials, expected)
        self._describe(f"a submodel of dimension {self.dim}", expected.shape[1], categories)

    def _describe(self, description: str, width: int, categories: Sequence[Any] | None) -> None:
        labels = None if categories is None else as_labels(categories)
        if labels is not None and len(set(labels)) != width:
            raise InputError(
                f"The model has {width} categories, so it needs {width} distinct labels."
            )
        self.description, self.width, self.space = description, width, Categories(width, labels)

    def __repr__(self) -> str:
        return f"Submodel({self.description}, over {self.width} categories)"

    @property
    def dim(self) -> int:
        """The number of parameters."""
        return len(self.domain.bounds)

    @cached_property
    def _surface(self) -> Surface:
        return (Curve if self.dim == 1 else Surface)(self._members, self.domain, self.width)

    def probabilities(self, points: Any) -> Array:
        """``psi`` of parameters of shape (..., d), as shape (..., k)."""
        return self._members(self._checked(points))

    def sample(self, count: int, *, total: int | None = None, rng: Seed = None) -> Array:
        """A reference table of members with uniform parameters, shape (count, k).

        With ``total``, each row is the counts of so many observations.
        """
        generator = np.random.default_rng(rng)
        rows = self._members(
            self.domain.draw(whole_number(count, "count", most=MAX_ROWS), generator)
        )
        return rows if total is None else generator.multinomial(whole_number(total, "total"), rows)

    def fisher_information(self, points: Any) -> Array:
        """Of one observation, shape (..., d, d). It is infinite on the bounds."""
        gradients = self._root_slopes(self._checked(points))
        return np.where(np.isnan(found := 4 * gradients @ gradients.mT), np.inf, found)

    def total_score(self, samples: Array, points: Array) -> Array:
        roots = np.sqrt(self._members(points))
        ratios = samples / np.where(roots > 0, roots, np.inf)
        return 2 * (self._root_slopes(points) @ ratios[..., None])[..., 0]

    def to_free(self, points: Array) -> Array:
        """Coordinates with no constraints, in which the bounds are folds."""
        return self.domain.to_free(points)

    def from_free(self, free: Array) -> Array:
        """The inverse of `to_free`."""
        return self.domain.from_free(free)

    def locate(self, distributions: Array) -> Array:
        points = self.minimum_hellinger(distributions)
        nearest = self._members(points)
        gaps = hellinger(nearest, distributions)
        if gaps.max() > MEMBERSHIP:
            given, own = (_shown(rows[gaps.argmax()]) for rows in (distributions, nearest))
            raise InputError(
                f"The distribution {given} is not in the model ({self.description}). The nearest "
                f"member is {own}, at Hellinger distance {gaps.max():.3g}."
            )
        return points

    def degrees_of_freedom(self, null: Array) -> int:
        return self.dim

    def maximum_likelihood(self, samples: Array) -> Array:
        return self._fit(samples, by_likelihood=True)

    def minimum_hellinger(self, samples: Array) -> Array:
        return self._fit(samples, by_likelihood=False)

    def _space(self, points: Array) -> Space:
        return self._surface

    def _is_quick(self, points: Array) -> bool:
        return self.dim <= QUICK_DIMENSIONS

    def _members(self, points: Array) -> Array:
        flat = points.reshape(-1, self.dim)
        found = _checked_probabilities(self._way(self.psi, flat), flat)
        return found.reshape(*points.shape[:-1], self.width)

    def _fit(self, samples: Array, by_likelihood: bool) -> Array:
        distinct, back = np.unique(normalised(samples), axis=0, return_inverse=True)
        return self.from_free(self._surface.fit(distinct, by_likelihood))[back.ravel()]

    def _checked(self, points: Any) -> Array:
        given = np.atleast_1d(np.asarray(points, dtype=float))
        if given.shape[-1] != self.dim or not (self.domain.room(given) >= -1e-12).all():
            raise InputError(
                f"Expected vectors of {self.dim} parameters within the model's bounds."
            )
        return given

    def _root_slopes(self, points: Array) -> Array:
        """Shape (..., d, k), and NaN on the bounds."""
        room = self.domain.room(points)
        units = np.minimum(room, np.ptp(self.domain.bounds, axis=1) / 10) * (room > 1e-9)
        with np.errstate(invalid="ignore"):
            return np.moveaxis(slopes(lambda at: np.sqrt(self._members(at)), points, units), 0, -2)


def _checked_bounds(bounds: Any) -> Array:
    try:
        pairs = np.array(bounds, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.shape[1:] != (2,) or not np.isfinite(pairs).all() or (np.diff(pairs) <= 0).any():
        raise InputError(
            "bounds must hold a finite (low, high) for each parameter, with low < high, "
            f"not {bounds!r:.80}."
        )
    whole_number(len(pairs), "The number of parameters", most=MOST_DIMENSIONS)
    return pairs


def _checked_probabilities(found: Array, points: Array) -> Array:
    sums = np.einsum("ij->i", found)
    if not (found.min(initial=0) > -1e-12 and np.abs(sums - 1).max(initial=0) < 1e-6):
        first = np.argmin((found.min(axis=1) > -1e-12) & (np.abs(sums - 1) < 1e-6))
        raise InputError(
            f"psi{_shown(points[first])} is {_shown(found[first])}, which sums to "
            f"{sums[first]:.7g}. Everywhere within the bounds, their ends included, it must "
            "give non-negative probabilities that sum to 1."
        )
    return np.maximum(found, 0) / sums[:, None]


def _shown(values: Array) -> str:
    return f"({', '.join(f'{value:.4g}' for value in values[:8])}{', ...' * (len(values) > 8)})"
