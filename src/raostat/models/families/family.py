"""What every parametric family offers, to users, to tests and to the score distance."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raostat.core.arrays import Array
from raostat.core.errors import InputError
from raostat.core.laws import Independent, Law, Permutation, Split
from raostat.core.limits import MAX_CELLS, whole_number
from raostat.core.measurements import Measurements, as_measurements
from raostat.core.seeds import Seed
from raostat.core.tables import Table, as_labels
from raostat.geometry.pairwise import euclidean
from raostat.models.base import Model, Null, Support

Point = Mapping[Any, Any]


class Family(Model):
    """A parametric family. Users give a point as a dict of its free parameters.

    Inside, a point is a flat vector, and a batch of them has shape (..., count, parameters).
    Observations ``x`` have shape (count, n), or (count, n, variables) if they are vectors.

    Examples:
        >>> import raostat as rs
        >>> family = rs.families.Normal(sd=2)
        >>> family.fit([1.0, 2.0, 6.0]), family.information({"mean": 3})
        ({'mean': 3.0}, array([[0.25]]))
    """

    default_statistic = "likelihood-ratio"
    tie_tolerance = 1e-7
    takes_vectors = False

    def log_density(self, x: Any, at: Point) -> Array:
        """Of each observation, shape (n,)."""
        vector = self.vector(at)
        return self.log_densities(self.observations(x, vector)[None], vector[None])[0]

    def score(self, x: Any, at: Point) -> Array:
        """The gradient of each observation's log density, shape (n, parameters)."""
        vector = self.vector(at)
        return self.scores(self.observations(x, vector)[None], vector[None])[0]

    def information(self, at: Point) -> Array:
        """The Fisher information of one observation, shape (parameters, parameters)."""
        return self.fisher_information(self.vector(at)[None])[0]

    def sample(self, size: int, at: Point, rng: Seed = None) -> Array:
        """Independent observations, shape (size,) or (size, variables)."""
        shape = (whole_number(size, "The size", most=MAX_CELLS),)
        return self.draw(self.vector(at), shape, np.random.default_rng(rng))

    def fit(self, x: Any) -> dict[Any, Any]:
        """The maximum likelihood estimate from one sample."""
        return self.parameters(self.maximum_likelihood(self.observations(x)[None])[0])

    def observations(self, x: Any, vector: Array | None = None, name: str = "the sample") -> Array:
        """One sample, checked. A lone observation is a sample of one."""
        try:
            given = np.array(x, dtype=float, ndmin=1 + self.takes_vectors)
        except (TypeError, ValueError) as error:
            raise InputError(f"Expected numbers in {name}: {error}.") from None
        samples = Observations(self).samples(given, name, vector)
        if not samples.single:
            raise InputError(f"Expected one sample as {name}, not an array of shape {given.shape}.")
        return samples.samples[0]

    @property
    def support(self) -> Support:  # type: ignore[override]
        return Observations(self)

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"the family {self!r}"

    @property
    @abstractmethod
    def free(self) -> list[Any]:
        """The names of the parameters that are not fixed."""

    @abstractmethod
    def vector(self, at: Point) -> Array:
        """A user's point, checked and flat."""

    @abstractmethod
    def fixing(self, values: Point) -> Family:
        """The subfamily with these parameters fixed too."""

    @abstractmethod
    def widened(self, restricted: Any, points: Array) -> Array:
        """Points of a subfamily from `fixing`, as points of this one."""

    def variables(self, vector: Array) -> int:
        """Values in one observation."""
        return 1

    @abstractmethod
    def size(self, variables: int) -> int:
        """The number of free parameters."""

    @abstractmethod
    def fault(self, x: Array) -> tuple[int, str] | None:
        """The first observation of a sample that no member could give, and what it must be."""

    @abstractmethod
    def log_densities(self, x: Array, points: Array) -> Array:
        """Shape (..., count, n)."""

    @abstractmethod
    def scores(self, x: Array, points: Array) -> Array:
        """Shape (count, n, parameters)."""

    @abstractmethod
    def draw(self, vector: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Observations of one member."""

    @abstractmethod
    def to_search(self, points: Array) -> Array:
        """Where a search starts, in coordinates that it may move without constraints."""

    @abstractmethod
    def from_search(self, free: Array) -> Array:
        """The inverse of `to_search`."""

    def whitened_scores(self, x: Array, vector: Array) -> Array:
        """Scores of observations, shape (n, parameters), with the identity as their covariance."""
        with np.errstate(all="ignore"):
            information = self.fisher_information(vector[None])[0]
        if not np.isfinite(information).all():
            raise InputError(
                f"The Fisher information of {self!r} is infinite at {self.parameters(vector)}, "
                "as when all the values are equal, so there is no score distance."
            )
        whitening = np.linalg.inv(np.linalg.cholesky(information))
        return self.scores(x[None], vector[None])[0] @ whitening.T

    def score_distances(self, x: Array, y: Array, vector: Array) -> Array:
        """Between all pairs of single observations, shape (len(x), len(y))."""
        return euclidean(self.whitened_scores(x, vector), self.whitened_scores(y, vector))

    def locate(self, distributions: Array) -> Array:
        return distributions

    def published(self, points: Array) -> list[Any]:
        return [self.parameters(vector) for vector in points]

    def degrees_of_freedom(self, null: Array) -> int:
        # A two-sample test has no null point, and passes its pooled observations.
        if not self.takes_vectors:
            return self.size(1)
        return len(null) if null.ndim == 1 else self.size(null.shape[1])

    def log_likelihood(self, samples: Array, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.log_densities(samples, points).sum(axis=-1)

    def total_score(self, samples: Array, points: Array) -> Array:
        return self.scores(samples, points).sum(axis=1)


@dataclass(frozen=True)
class Observations(Support):
    """Raw observations, which a family takes as they are."""

    family: Family

    def samples(self, data: Any, name: str, vector: Array | None = None) -> Measurements:
        variables = _last_axis(data) if self.family.takes_vectors else 1
        if vector is not None:
            variables = self.family.variables(vector)
        if self.family.takes_vectors and variables < 2:
            raise InputError(f"{self.family!r} takes two or more values in each observation.")
        found = as_measurements(data, variables, name)
        for row, sample in enumerate(found.samples):
            if fault := self.family.fault(sample):
                place = f"row {found.rows[row] if found.rows else row!r} of " * (not found.single)
                raise InputError(
                    f"In {place}{name}, observation {fault[0]} is {sample[fault[0]]}, but for "
                    f"{self.family!r} it must be {fault[1]}."
                )
        return found

    def against(self, observed: Any, null: Any) -> tuple[Measurements, Null]:
        vector = self.family.vector(null)
        samples = self.samples(observed, "the sample", vector)
        return samples, Null(vector, f"{self.family!r} at {shown(self.family.parameters(vector))}")

    def law(self, distribution: Array, size: int) -> Law:
        draw = partial(self.family.draw, distribution)
        return Independent(draw, size, self.family.variables(distribution))

    def together(
        self, first: Any, second: Any, names: tuple[str, str]
    ) -> tuple[Measurements, Measurements]:
        firsts = self.samples(first, names[0])
        return firsts, as_measurements(self.samples(second, names[1]), firsts.variables, names[1])

    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        pool = np.concatenate([first, second])
        return Permutation(pool, len(first)), pool[None]

    def distributions(self, **given: Any) -> list[Table]:
        tables = [self._points(data) for data in given.values()]
        if len({table.width for table in tables}) > 1:
            raise InputError("The points have different numbers of parameters.")
        return tables

    def _points(self, data: Any) -> Table:
        if isinstance(data, Mapping):
            return Table(self.family.vector(data)[None], single=True)
        rows = as_labels(data.index) if hasattr(data, "iloc") else None
        points = data.to_dict("records") if hasattr(data, "iloc") else data
        if not isinstance(points, list | tuple):
            points = [points]
        vectors = [self.family.vector(point) for point in points]
        if len({len(vector) for vector in vectors}) != 1:
            raise InputError("Expected one or more points, with the same number of parameters.")
        return Table(np.array(vectors), rows)


def shown(point: Point) -> str:
    """Parameters for a message."""

    def one(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"({shown(value)})"
        return f"{value:.4g}" if np.ndim(value) == 0 else "[...]"

    return ", ".join(f"{name}={one(value)}" for name, value in point.items())


def _last_axis(data: Any) -> int:
    if isinstance(data, Measurements):
        return data.variables
    while isinstance(data, list | tuple | Mapping) and data:
        first = next(iter(data.values() if isinstance(data, Mapping) else data))
        if np.isscalar(first):
            return len(data)
        data = first
    return np.shape(data)[-1] if np.ndim(data) else 1
