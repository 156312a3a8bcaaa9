"""What every hypothesis offers. A new question is a subclass, and a function that builds it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from raostat.data.measurements import Measurements
from raostat.laws.base import Law
from raostat.models.base import Model, Points
from raostat.runtime.arrays import Array, group_equal, row_blocks
from raostat.spaces.base import Samples
from raostat.statistics.base import Baseline


class Hypothesis(ABC):
    """The null hypotheses of one call: one for each of ``samples``, which ``rows`` index.

    Attributes:
        samples: What is tested.
        description: The hypothesis in words.
        notes: What was assumed in reading it.
        recorded: Measurements as they were given, if the null filled in their rounding.
        n_laws: How many laws each sample is calibrated under. The largest p-value counts.
        n_fitted: Parameters that the null fits to each sample, and so absorbs the noise of.
        effort: What a simulated cell costs, beside a multinomial's.
        costly: Whether one sample's default draws would take several seconds in any model.
    """

    samples: Samples
    description: str
    notes: tuple[str, ...] = ()
    recorded: Any = None
    n_laws = 1
    n_fitted = 0
    effort: float = 1
    costly = False

    @abstractmethod
    def law(self, rows: Array, index: int) -> Law:
        """The null law that some rows share."""

    @abstractmethod
    def baseline(self, rows: Array, law: Any) -> Baseline:
        """What their statistic measures a departure from, given that law."""

    def keys(self) -> list[Array]:
        """Samples with equal keys share their laws and baseline, and so their draws."""
        return [np.arange(len(self.samples))]

    def batch(self, rows: Array) -> Array:
        """Rows with equal keys, in the form in which their law draws them."""
        return self.samples.batch(rows)

    def seen(self, model: Model) -> list[Array]:
        """`Model.seen`, for each of the samples that enter each test."""
        return [model.seen(self.samples)]

    def sizes(self) -> list[Array]:
        """Of the samples that enter each test, in the order in which the user gave them."""
        return [self.samples.sizes]

    def blocks(self) -> Iterator[Array]:
        """The rows, a batch at a time. Raw observations stack only at equal sizes."""
        ragged = isinstance(self.samples, Measurements)
        for group in group_equal(*self.sizes()) if ragged else [np.arange(len(self.samples))]:
            for part in row_blocks(len(group), self.samples.batch(group[:1]).size):
                yield group[part]

    def reference_points(self, model: Model, rows: Array) -> Points:
        """The members from which a result measures its effect sizes."""
        raise NotImplementedError

    def expected(self, counts: Array, rows: Array) -> Array:
        """The counts that the hypothesis expects of samples of counts, shape (rows, k)."""
        raise NotImplementedError

    def overdispersion(self, rows: Array, ranges: Array | None) -> Array | float:
        """Each count's variance under the hypothesis over its mean; broadcasts to (rows, k).

        With ``ranges``, of shape (r, k), it is that of the r sums ``counts @ ranges.T``.
        """
        return 1.0

    def compared(self, rows: Array) -> list[Array]:
        """The batch of the samples and, if their reference points are fitted, of the others."""
        return [self.samples.batch(rows)]

    def impossible_notes(self, rows: Array) -> tuple[str, ...]:
        """Why these samples could not have come about."""
        return ()
