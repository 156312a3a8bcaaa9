"""Groups do not differ, so every arrangement of their labels among the units is equally likely."""

from dataclasses import dataclass

from raostat.data.tables import Table
from raostat.hypotheses.base import Hypothesis
from raostat.laws.exchange import Exchange
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.statistics.groups.contrasts import Contrasts


@dataclass(eq=False)
class Exchangeable(Hypothesis):
    """The one sample of this hypothesis is the whole study's arrangement of labels."""

    contrasts: Contrasts
    strata: Array

    def __post_init__(self) -> None:
        self.samples = Table(self.contrasts.labels[None], single=True)

    def law(self, rows: Array | None = None, index: int = 0) -> Exchange:
        return self._law

    def baseline(self, rows: Array, law: Exchange) -> Contrasts:
        return self.contrasts

    @cached_property
    def _law(self) -> Exchange:
        return Exchange(self.contrasts.labels, self.strata)
