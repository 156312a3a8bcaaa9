"""Every sample is drawn from a stated distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.hypotheses.base import Hypothesis
from raostat.laws.base import Law
from raostat.models.base import Model, Points
from raostat.runtime.arrays import Array
from raostat.runtime.errors import listed
from raostat.spaces.base import SampleSpace
from raostat.statistics.base import Known


@dataclass(eq=False)
class Simple(Hypothesis):
    """``nulls`` has one row for all the samples, or one for each."""

    space: SampleSpace
    samples: Any
    nulls: Array
    description: str = ""
    notes: tuple[str, ...] = ()
    recorded: Any = None
    partners, swapped = slice(None), False  # as in `Homogeneous`, with the null as the other side

    @classmethod
    def of(cls, space: SampleSpace, observed: Any, null: Any) -> "Simple":
        """From a user's inputs."""
        samples, read = space.against(observed, null)
        description = f"the sample comes from {read.description}"
        return cls(space, samples, read.distribution[None], description, read.notes, read.recorded)

    def law(self, rows: Array, index: int = 0) -> Law:
        return self.space.law(self._nulls(rows)[0], int(self.samples.sizes[rows[0]]))

    def baseline(self, rows: Array, law: Law) -> Known:
        return Known(self._nulls(rows)[0])

    def keys(self) -> list[Array]:
        return [self.samples.sizes] if len(self.nulls) == 1 else super().keys()

    def seen(self, model: Model) -> list[Array]:
        if self.recorded is None or model.ranks is None:
            return [model.seen(self.samples, self.nulls[0])]
        # A rounded value's cell was drawn from the null, which a reference row's was not.
        return [model.seen(self.space.samples(self.recorded, "the sample"), self.nulls[0])]

    def reference_points(self, model: Model, rows: Array) -> Points:
        return model.locate(self._nulls(rows))

    def expected(self, counts: Array, rows: Array) -> Array:
        return counts.sum(axis=1, keepdims=True) * self._nulls(rows)

    def impossible_notes(self, rows: Array) -> tuple[str, ...]:
        ruled_out = (self.samples.values[rows].sum(axis=0) > 0) & (self.nulls[0] == 0)
        labels = listed(np.array(self.samples.columns or range(len(ruled_out)))[ruled_out])
        return (f"A count in category {labels}, which has null probability 0, rejects outright.",)

    def _nulls(self, rows: Array) -> Array:
        return self.nulls if len(self.nulls) == 1 else self.nulls[rows]
