"""Mixtures of known profiles, whose fits are concave problems."""

from itertools import combinations
from typing import Any

import numpy as np

from raostat.data.tables import Table, as_table
from raostat.geometry.geodesics import Space
from raostat.geometry.optimise import descend
from raostat.geometry.sphere import arc_length, hellinger
from raostat.models.submodels.domains import Shares
from raostat.models.submodels.submodel import Submodel
from raostat.runtime.arrays import Array, completed, dense, normalised, row_blocks
from raostat.runtime.errors import ConvergenceError, InputError
from raostat.runtime.limits import whole_number
from raostat.runtime.parallel import map_threads

MOST_PROFILES = 500  # a fit costs the cube of this
COSTLY_PROFILES = 3000  # of the profiles: from here a fit takes about 50 microseconds


def mixture(profiles: Any) -> Submodel:
    """Every mixture ``sum w_c profiles[c]`` of some rows of probabilities or counts, (c, k).

    The parameters are the weights of all profiles but the last. `estimate` also gives every
    weight under its profile's name, with an interval.

    Examples:
        >>> import raostat as rs
        >>> rs.mixture([[0.8, 0.2, 0], [0, 0.2, 0.8]]).probabilities([0.25])
        array([0.2, 0.2, 0.6])
    """
    table = as_table(profiles, "the profiles")
    whole_number(len(table), "The number of profiles", 2, MOST_PROFILES)
    if len(table) > table.width:
        raise InputError(
            f"There are {len(table)} profiles of only {table.width} categories, so weights have "
            "no meaning. Each profile is a row: if they are columns, transpose the table."
        )
    model = Mixture(table)
    if np.linalg.matrix_rank(model.profiles) < len(table):
        raise InputError("One profile is a combination of the others, so weights have no meaning.")
    if len(set(model.names)) < len(table):
        raise InputError("Two profiles have the same name.")
    return model


class Mixture(Submodel):
    """What `mixture` returns.

    Attributes:
        profiles: Probabilities, shape (c, k).
        names: Of the profiles, or their positions.
    """

    tie_tolerance = 1e-7

    def __init__(self, table: Table) -> None:
        self.profiles = np.ascontiguousarray(normalised(dense(table.values)))
        self.names: tuple[Any, ...] = table.rows or tuple(range(len(table)))
        self.domain = Shares(np.tile([0.0, 1.0], (len(table) - 1, 1)))
        self._describe(f"mixtures of {len(table)} profiles", table.width, table.columns)

    @property
    def ranks(self) -> Array:
        # Sorted within each category, so that the order of the profiles does not matter either.
        return np.lexsort(np.sort(self.profiles, axis=0).round(12)).argsort()

    @property
    def costly(self) -> bool:
        return self.profiles.size > COSTLY_PROFILES

    def fitted_freedom(self, points: Array, freedom: int) -> Array:
        return np.minimum(np.count_nonzero(self.weights(points), axis=-1) - 1, freedom)

    def weights(self, points: Array) -> Array:
        """Of all the profiles, shape (..., c)."""
        # The last is found by subtraction, which leaves rounding in place of 0.
        return np.where((found := completed(points)) > 1e-14, found, 0)

    def weight_bounds(self, samples: Array, reach: float) -> Array:
        """Profile likelihood intervals for a normal quantile ``reach``, shape (count, c, 2)."""
        from raostat.models.submodels.mixture_kernels import profile_bounds

        counts, fits = _floats(samples), self._weights_of(samples, by_likelihood=True)
        parts = map_threads(
            lambda rows: profile_bounds(self.profiles, counts[rows], fits[rows], reach),
            row_blocks(len(counts), self.profiles.size),
        )
        return _settled(np.concatenate(parts))

    def fisher_information(self, points: Any) -> Array:
        """Of one observation, shape (..., d, d). It is infinite where a category could vanish."""
        gaps, shares = self.profiles[:-1] - self.profiles[-1], self.probabilities(points)
        found = gaps / np.where(shares > 0, shares, np.inf)[..., None, :] @ gaps.T
        return np.where(((shares == 0) @ gaps.any(axis=0))[..., None, None], np.inf, found)

    def total_score(self, samples: Array, points: Array) -> Array:
        shares = self._members(points)
        pulls = samples / np.where(shares > 0, shares, np.inf) @ self.profiles.T
        return pulls[..., :-1] - pulls[..., -1:]

    def effect_size(self, first: Array, second: Array) -> Array:
        """Extrapolated from the arc and the best path of two arcs, which takes one fit."""
        start, end = self._members(first), self._members(second)
        middle = self._members(self.minimum_hellinger((np.sqrt(start) + np.sqrt(end)) ** 2))
        whole, *halves = (
            arc_length(hellinger(*own)) for own in combinations((start, end, middle), 2)
        )
        return (4 * sum(halves) - whole) / 3

    def tested_distance(self, first: Array, second: Array) -> Array:
        # A geodesic for each draw would take from seconds, with three profiles, to hours.
        return (self.information_distance if self.dim == 1 else self.effect_size)(first, second)

    def _space(self, points: Array) -> Space:
        return self._surface if self.dim == 1 else _WeightSpace(self)

    def _members(self, points: Array) -> Array:
        weights = self.weights(points.reshape(-1, self.dim))
        return (weights @ self.profiles).reshape(*points.shape[:-1], self.width)

    def _fit(self, samples: Array, by_likelihood: bool) -> Array:
        return self._weights_of(samples, by_likelihood)[:, :-1]

    def _weights_of(self, samples: Array, by_likelihood: bool) -> Array:
        from raostat.models.submodels.mixture_kernels import fit_weights

        return _settled(fit_weights(self.profiles, _floats(samples), by_likelihood))


class _WeightSpace(Space):
    """The energy of a chain is convex in the weights, and a node's best place is one fit.

    So alternate nodes take turns, by successive over-relaxation. Newton's method would take
    differences in the square of the number of profiles.
    """

    # From a member that all but lacks some categories, a path turns sharply on every scale.
    tolerance, path_links = 1e-4, 128

    def __init__(self, model: Mixture) -> None:
        self.model, self.width = model, model.width

    def _members(self, places: Array) -> Array:
        return normalised(completed(places) ** 2) @ self.model.profiles

    def lengths(self, chains: Array) -> Array:
        members = self._members(chains)
        return arc_length(hellinger(members[:, 1:], members[:, :-1]))

    def relaxed(self, chains: Array) -> Array:
        def energy(own: Array, _: Array) -> Array:
            return (self.lengths(own) ** 2).sum(axis=1)

        def sweep(own: Array, _: Array, damping: Array) -> tuple[Array, Array]:
            # The best boost for a short chain. A long one has only local errors left.
            moved, best = own.copy(), 2 / (1 + np.sin(np.pi / min(own.shape[1] - 1, 8)))
            boost = np.where(damping > 0, 1, best)[:, None, None]
            for first in (1, 2):
                roots, nodes = np.sqrt(self._members(moved)), moved[:, first:-1:2]
                between = (roots[:, first - 1 : -2 : 2] + roots[:, first + 1 :: 2]) ** 2
                fits = self.model.minimum_hellinger(between.reshape(-1, self.width))
                nodes += boost * (self.model.to_free(fits).reshape(nodes.shape) - nodes)
            return moved - own, (hellinger(self._members(moved), self._members(own)) ** 2).sum(1)

        return descend(energy, sweep, chains, tolerance=1e-7, floor=1e-16)[0]


def _floats(samples: Array) -> Array:
    return np.require(samples, float, ["C", "W"])  # one type, so that one compilation serves


def _settled(found: Array) -> Array:
    if np.isnan(found).any():
        raise ConvergenceError("The weights of a mixture had not settled.")
    return found
