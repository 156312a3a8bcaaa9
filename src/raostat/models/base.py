"""What every ``within=`` offers. Statistics are written once, in these terms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from raostat.geometry.sphere import hellinger
from raostat.laws.base import Law
from raostat.runtime.arrays import Array, normalised, safe_log
from raostat.runtime.errors import InputError
from raostat.runtime.ties import RELATIVE_TOLERANCE
from raostat.spaces.base import Alternatives, Samples, SampleSpace

# A batch of a model's members, in the model's own form: shape (count, parameters) for all but
# a learnt manifold. Wherever two batches meet, a batch of one broadcasts.
Points = Any
Kind = TypeVar("Kind")


class Tolerance(NamedTuple):
    """Bounds on the gap between ``2 sqrt(p)`` of a true member and of the nearest learnt one.

    Attributes:
        overall: On its length, which is the Hellinger distance.
        single: On its size in any one category.
    """

    overall: float = 0.0
    single: float = 0.0


class Model(ABC):
    """A set of distributions in which alternatives lie.

    ``samples`` is always a batch, with one sample per row of its first axis.
    """

    space: SampleSpace
    description: str  # completes "alternatives lie in ..."
    default_statistic: str  # what statistic="auto" means here
    restricted = True  # whether a distribution can lie off it
    tie_tolerance = RELATIVE_TOLERANCE  # wider where estimates come from an iterative solver

    @property
    def ranks(self) -> Array | None:
        """Of the categories, if their order is only how a table happened to list them."""
        return None

    @property
    def tolerance(self) -> Tolerance:
        """How far a true member can lie from the model: 0 unless it was learnt."""
        return Tolerance()

    @property
    def costly(self) -> bool:
        """Whether fitting every draw of the default simulation would take over a second."""
        return False

    @abstractmethod
    def locate(self, distributions: Array) -> Points:
        """Rows in the form of `Null.distribution` as points; an error if one is not a member."""

    @abstractmethod
    def degrees_of_freedom(self, null: Array) -> int:
        """The dimension of the model at the null."""

    @abstractmethod
    def maximum_likelihood(self, samples: Array) -> Points:
        """Each sample's most likely member."""

    @abstractmethod
    def minimum_hellinger(self, samples: Array) -> Points:
        """The member nearest to each sample's density estimate."""

    @abstractmethod
    def log_likelihood(self, samples: Array, points: Points) -> Array:
        """Shape (count,), up to a term that depends on the sample alone."""

    @abstractmethod
    def misfit(self, samples: Array, points: Points) -> Array:
        """Squared Hellinger distance from each sample's density estimate to its point."""

    @abstractmethod
    def hellinger_distance(self, first: Points, second: Points) -> Array:
        """Row by row, shape (count,)."""

    @abstractmethod
    def information_distance(self, first: Points, second: Points) -> Array:
        """Geodesic distance within the model, row by row, shape (count,)."""

    def tested_distance(self, first: Points, second: Points) -> Array:
        """The information distance as a statistic, which is found for every draw."""
        return self.information_distance(first, second)

    def seen(self, samples: Samples, null: Array | None = None) -> Array:
        """For each sample, a number for the reference rows that were made from it; -1 for none.

        The samples' ``null`` helps to find rows that were weighted by category.
        """
        return np.full(len(samples), -1)

    def contained(self, samples: Any) -> Array:
        """Like `seen`, of samples that pool several of those: shape (most of them, samples)."""
        return np.zeros((0, len(samples)), int)

    def without(self, seen: Array) -> Model:
        """The model learnt without the rows that have these numbers."""
        return self

    def is_at_limit(self, law: Law, null: Array) -> bool:
        """Whether the likelihood ratio is chi-squared, to within the default simulation's error."""
        return False

    def effect_estimate(self, samples: Array) -> Points:
        """The member that a result reports for each sample."""
        return self.maximum_likelihood(samples)

    def effect_size(self, first: Points, second: Points) -> Array:
        """The information distance that a result reports."""
        return self.information_distance(first, second)

    def as_shares(self, points: Points) -> tuple[Array, float] | None:
        """Where the model is a simplex in disguise: the points' shares, and how many draws from
        those one observation is worth."""
        return None

    def fitted_freedom(self, points: Points, freedom: int) -> Array | int:
        """How many of the model's dimensions noise can move each fit along."""
        return freedom


class Prior(Model):
    """A model that says which alternatives are likely."""

    @abstractmethod
    def alternatives(self, centre: Array, size: float, share: float) -> Alternatives:
        """Departures from ``centre``, among them those that a sample of ``size`` can just show.

        With a ``share`` above 0 the centre is a pool of two samples, of which the first is that
        share, and a tilt is the log ratio of the first's distribution to the second's.
        """


class Smooth(Model):
    """A model that is known exactly, and so has shortest paths."""

    @abstractmethod
    def geodesic(self, start: Points, end: Points, times: Array) -> Points:
        """The shortest path between two points, at ``times`` from 0 to 1."""

    @abstractmethod
    def published(self, points: Points) -> Any:
        """A batch of points in the form in which users give distributions."""


class Regular(Smooth):
    """A model whose points are vectors of parameters, with a score and an information."""

    @abstractmethod
    def fisher_information(self, points: Array) -> Array:
        """Of one observation, shape (count, parameters, parameters)."""

    @abstractmethod
    def total_score(self, samples: Array, points: Array) -> Array:
        """The gradient of each sample's log likelihood, shape (count, parameters)."""

    @abstractmethod
    def to_free(self, points: Array) -> Array:
        """Points in coordinates that a search may move without constraints."""

    @abstractmethod
    def from_free(self, free: Array) -> Array:
        """The inverse of `to_free`."""

    def parameters(self, vector: Array) -> Any:
        """One point, as users see parameters."""
        return vector

    def errors(self, covariance: Array) -> Any:
        """Standard errors in the form of `parameters`."""
        return self.parameters(np.sqrt(covariance.diagonal()))


class CountModel(Model):
    """A model of counts over categories. Samples have shape (count, categories)."""

    @abstractmethod
    def probabilities(self, points: Points) -> Array:
        """Shape (count, categories)."""

    def published(self, points: Points) -> Array:
        return self.probabilities(points)

    def log_likelihood(self, samples: Array, points: Points) -> Array:
        return np.einsum("...k,...k->...", samples, safe_log(self.probabilities(points)))

    def misfit(self, samples: Array, points: Points) -> Array:
        return hellinger(normalised(samples), self.probabilities(points)) ** 2

    def hellinger_distance(self, first: Points, second: Points) -> Array:
        return hellinger(self.probabilities(first), self.probabilities(second))

    def nearest_null(self, distribution: Array) -> Array:
        """The member that stands in for any distribution as a null, shape (categories,)."""
        return self.probabilities(self.maximum_likelihood(distribution[None]))[0]


def needs(model: Model, kind: type[Kind], what: str) -> Kind:
    """The model, if it is of the kind that has ``what``."""
    if not isinstance(model, kind):
        raise InputError(f"This model ({model.description}) has no {what}.")
    return model
