"""What every statistic offers, and the baselines from which it measures a departure."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.models.base import Model, Points
from raostat.runtime.arrays import Array
from raostat.runtime.ties import RELATIVE_TOLERANCE

# One category's share of a sum, elementwise: (counts as floats, category indices) -> values.
Term = Callable[[Array, Array], Array]
Estimator = Callable[[Array], Points]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Maps a batch of samples, observed or simulated alike, to numbers that grow with evidence.

    Attributes:
        evaluate: From a batch to shape (count,). Calibrations compare these values.
        reported: Increasing; turns those values into the statistic that users see.
        freedom: Degrees of freedom of the chi-squared limit, if there is one.
        chi_squared: Increasing; puts the values on the scale of that limit.
        at_limit: Whether that limit is nearer to the truth than the default simulation.
        term: Where the values are a sum over categories of convex terms, that term.
        is_likelihood_ratio: Whether the values are the log of a likelihood ratio of independent
            counts, so that Markov's inequality bounds the p-value.
        tolerance: Relative gap within which two values are tied.
    """

    evaluate: Callable[[Array], Array]
    reported: Callable[[Array], Array] = np.asarray
    freedom: int | None = None
    chi_squared: Callable[[Array], Array] = np.asarray
    at_limit: bool = False
    term: Term | None = None
    is_likelihood_ratio: bool = False
    tolerance: float = RELATIVE_TOLERANCE


class Baseline(ABC):
    """The member of the model that a hypothesis says every part of a sample comes from."""

    @abstractmethod
    def points(self, model: Model, estimate: Estimator) -> Estimator:
        """From a batch to that member: one for each sample, or one for all."""

    @abstractmethod
    def freedom(self, model: Model) -> int:
        """How many more parameters the alternatives have."""


@dataclass(frozen=True, eq=False)
class Known(Baseline):
    """A stated distribution."""

    distribution: Array

    def points(self, model: Model, estimate: Estimator) -> Estimator:
        point = model.locate(self.distribution[None])
        return lambda batch: point

    def freedom(self, model: Model) -> int:
        return model.degrees_of_freedom(self.distribution)


@dataclass(frozen=True, eq=False)
class Pooled(Baseline):
    """The estimate from the pool of ``n_parts`` samples."""

    pool: Array
    n_parts: int = 2

    def points(self, model: Model, estimate: Estimator) -> Estimator:
        point = estimate(self.pool[None])
        return lambda batch: point

    def freedom(self, model: Model) -> int:
        return model.degrees_of_freedom(self.pool) * (self.n_parts - 1)


class Statistic(ABC):
    """A choice of statistic, before it meets a model and data."""

    name: str
    estimates = False  # whether every draw is fitted within the model

    @abstractmethod
    def bind(self, model: Model, law: Any, baseline: Any) -> Scorer:
        """Scores samples like the law's by how far they depart from the baseline in the model.

        A statistic of one question names the kinds of `Law` and `Baseline` that it takes.
        """
