"""What every ``within=`` offers. Statistics are written once, in these terms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.core.arrays import Array, normalised, safe_log
from raostat.core.errors import InputError
from raostat.core.laws import Law, Multinomial, Split
from raostat.core.measurements import Measurements
from raostat.core.tables import Table
from raostat.core.ties import RELATIVE_TOLERANCE
from raostat.geometry.sphere import hellinger

Samples = Table | Measurements

# A batch of a model's members, in the model's own form: shape (count, parameters) for all but
# a learnt manifold. Wherever two batches meet, a batch of one broadcasts.
Points = Any


@dataclass(frozen=True, eq=False)
class Null:
    """A checked null hypothesis.

    Attributes:
        distribution: Probabilities over the categories, or a family's parameter vector.
        description: Completes "the sample comes from ...".
        notes: What was assumed in reading it.
    """

    distribution: Array
    description: str
    notes: tuple[str, ...] = ()


class Support(ABC):
    """Turns what users pass into checked batches. It alone knows counts from measurements."""

    ordered = False  # whether the categories are cells of measurements, with neighbors

    @abstractmethod
    def samples(self, data: Any, name: str) -> Samples:
        """One input on its own."""

    @abstractmethod
    def against(self, observed: Any, null: Any) -> tuple[Samples, Null]:
        """Samples and their null, over the same categories or variables."""

    @abstractmethod
    def together(self, first: Any, second: Any, names: tuple[str, str]) -> tuple[Samples, Samples]:
        """Two sets of samples, over the same categories or variables."""

    @abstractmethod
    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        """The law of dealing two samples afresh, and the actual deal as a batch of one."""

    @abstractmethod
    def distributions(self, **given: Any) -> list[Table]:
        """Each named input as rows in the form of `Null.distribution`, on common columns."""

    def law(self, distribution: Array, size: int) -> Law:
        """Of a sample from one such row."""
        return Multinomial(distribution, size)

    def check_null(self, null: Any, size: int) -> None:  # noqa: B027
        """Refuse a null that `distributions` would rescale but a test would not."""


class Model(ABC):
    """A set of distributions in which alternatives lie.

    ``samples`` is always a batch, with one sample per row of its first axis.
    """

    support: Support
    description: str  # completes "alternatives lie in ..."
    default_statistic: str  # what statistic="auto" means here
    tie_tolerance = RELATIVE_TOLERANCE  # wider where estimates come from an iterative solver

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

    def effect_estimate(self, samples: Array) -> Points:
        """The member that a result reports for each sample."""
        return self.maximum_likelihood(samples)

    def effect_size(self, first: Points, second: Points) -> Array:
        """The information distance that a result reports."""
        return self.information_distance(first, second)

    def geodesic(self, start: Points, end: Points, times: Array) -> Points:
        """The shortest path between two points, at ``times`` from 0 to 1."""
        raise self.lacks("geodesics")

    def fisher_information(self, points: Points) -> Array:
        """Of one observation, shape (count, parameters, parameters)."""
        raise self.lacks("parameters, which Wald and score statistics and estimates need")

    def total_score(self, samples: Array, points: Points) -> Array:
        """The gradient of each sample's log likelihood, shape (count, parameters)."""
        raise self.lacks("parameters, which Wald and score statistics and estimates need")

    @abstractmethod
    def published(self, points: Points) -> Any:
        """A batch of points in the form in which users give distributions."""

    def parameters(self, vector: Array) -> Any:
        """One point, as users see parameters."""
        return vector

    def errors(self, covariance: Array) -> Any:
        """Standard errors in the form of `parameters`."""
        return self.parameters(np.sqrt(covariance.diagonal()))

    def lacks(self, what: str) -> InputError:
        """The error for something that this model does not have."""
        return InputError(f"This model ({self.description}) has no {what}.")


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
