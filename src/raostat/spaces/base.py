"""What every sample space offers: from users' inputs to checked batches, and to their laws."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.laws.base import Law, Split
from raostat.laws.counts import Multinomial
from raostat.runtime.arrays import Array

Samples = Table | Measurements


@dataclass(frozen=True, eq=False)
class Null:
    """A checked null hypothesis.

    Attributes:
        distribution: Probabilities over the categories, or a family's parameter vector.
        description: Completes "the sample comes from ...".
        notes: What was assumed in reading it.
        recorded: Measurements, before the null filled in their rounding.
    """

    distribution: Array
    description: str
    notes: tuple[str, ...] = ()
    recorded: Any = None


class Alternatives(NamedTuple):
    """Distributions proportional to ``centre * exp(tilts[a])``, over which a ratio is averaged.

    Attributes:
        tilts: Shape (count, k).
        weights: Shape (count,). What they leave of 1 is the weight of departures unlike them all.
    """

    tilts: Array
    weights: Array

    @classmethod
    def none(cls, width: int) -> "Alternatives":
        """No alternatives, which leaves all the weight."""
        return cls(np.empty((0, width)), np.empty(0))

    def followed_by(self, others: "Alternatives") -> "Alternatives":
        """These, and others that share out the weight which these leave."""
        if not len(others.weights):
            return self
        weights = np.append(self.weights, (1 - self.weights.sum()) * others.weights)
        return Alternatives(np.vstack([self.tilts, others.tilts]), weights)


class SampleSpace(ABC):
    """Turns what users pass into checked batches. It alone knows counts from measurements."""

    binned = False  # whether the categories are cells of measurements
    axes = 0  # along which they lie in order: 1 for ratings, and one for each measured variable
    records = False  # whether samples are frames, which only sums of scores describe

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
        """The law of splitting two samples' pool afresh, and the actual split as a batch of one."""

    @abstractmethod
    def distributions(self, **given: Any) -> list[Table]:
        """Each named input as rows in the form of `Null.distribution`, on common columns."""

    def law(self, distribution: Array, size: int) -> Law:
        """Of a sample from one such row."""
        return Multinomial(distribution, size)

    def alternatives(self, centre: Array, size: float) -> Alternatives:
        """The departures that are plausible with no model, as far off as ``size`` can show."""
        return Alternatives.none(len(centre))

    def scores(self, centre: Array) -> Array | None:
        """For categories in order, the functions that departures mostly follow, shape (k, d)."""
        return None

    def merged(self, masses: Array, sizes: Array, *tables: Array) -> list[Array]:
        """The tables, with any cells that are too fine for samples of these sizes added up."""
        return list(tables)

    def header(self) -> Any:
        """What a saved file keeps of the space, as JSON that `restored_space` reads."""
        raise NotImplementedError

    def contents(self, samples: Samples) -> str:
        """What the samples were taken to be, such as "counts in 4 categories"."""
        return samples.description

    def check_null(self, null: Any, size: int) -> None:  # noqa: B027
        """Refuse a null that `distributions` would rescale but a test would not."""
