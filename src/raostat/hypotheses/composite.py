"""Every sample is drawn from some member of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from raostat.hypotheses.base import Hypothesis
from raostat.laws.base import Law
from raostat.runtime.arrays import Array
from raostat.statistics.base import Known


@dataclass(eq=False)
class Composite(Hypothesis):
    """Each sample is calibrated at its plausible ``members``, shape (samples, laws, parameters)."""

    samples: Any
    members: Array
    law_of: Callable[[Array, int], Law]
    description: str

    def __post_init__(self) -> None:
        self.n_laws = self.members.shape[1]

    def law(self, rows: Array, index: int) -> Law:
        return self.law_of(self.members[rows[0], index], int(self.samples.sizes[rows[0]]))

    def baseline(self, rows: Array) -> Known:
        return Known(self.members[rows[0], 0])
