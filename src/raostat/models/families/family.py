"""What every parametric family offers, to users, to tests and to the score distance."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from raostat.geometry.pairwise import euclidean
from raostat.laws.base import Law
from raostat.models.base import Regular
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_CELLS, whole_number
from raostat.runtime.seeds import Seed
from raostat.spaces.base import SampleSpace
from raostat.spaces.observations import Observations

Point = Mapping[Any, Any]


class Family(Regular):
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
    discrete = False
    # Whether the law of a sample's residuals from its fit is the same at every member, as it is
    # where the free parameters are a location and a scale, of x or of its logarithm.
    equivariant = False
    regular = True  # whether the support stays put, so that a fit is smooth in the sample
    chi_squared_size = np.inf  # from which the likelihood ratio's limit is nearer than a simulation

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
        sample = self.observations(x)
        self.check_spread(sample)
        return self.parameters(self.maximum_likelihood(sample[None])[0])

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
    def space(self) -> SampleSpace:  # type: ignore[override]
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

    def free_scales(self, points: Array) -> tuple[Array | float, Array | float]:
        """For each free coordinate: a guess at a change that matters, and the most to try."""
        return 1.0, np.inf

    def cdf(self, x: Array, points: Array) -> Array:
        """``P(X <= x)`` in a family of one variable, for x of shape (count, n)."""
        raise InputError(f"{self!r} has several variables, so it has no distribution function.")

    def check_spread(self, sample: Array) -> None:
        """Refuse a sample so tied that no member is the most likely."""

    def standardised(self, vector: Array) -> tuple[Family, Array]:
        """The family in units where this member's spread is 1, and each parameter's unit."""
        return self, np.ones(len(vector))

    def whitened_scores(self, x: Array, vector: Array) -> Array:
        """Scores of observations, shape (n, parameters), with the identity as their covariance."""
        with np.errstate(all="ignore"):
            information = self.fisher_information(vector[None])[0]
        if not (np.isfinite(information).all() and information.diagonal().all()):
            raise InputError(
                f"The Fisher information of {self!r} is infinite or 0 at "
                f"{self.parameters(vector)}, as when all the values are equal or their squares "
                "overflow, so there is no score distance."
            )
        whitening = np.linalg.inv(np.linalg.cholesky(information))
        return self.scores(x[None], vector[None])[0] @ whitening.T

    def score_distances(self, x: Array, y: Array, vector: Array) -> Array:
        """Between all pairs of single observations, shape (len(x), len(y))."""
        return euclidean(self.whitened_scores(x, vector), self.whitened_scores(y, vector))

    def is_at_limit(self, law: Law, null: Array) -> bool:
        return law.sizes[0] >= self.chi_squared_size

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
