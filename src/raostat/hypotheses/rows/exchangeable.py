"""Groups do not differ, so every arrangement of their labels among the units is equally likely."""

from raostat.data.tables import Table
from raostat.hypotheses.base import Hypothesis
from raostat.hypotheses.rows.design import Design
from raostat.laws.exchange import Exchange
from raostat.runtime.arrays import Array
from raostat.statistics.groups.contrasts import Contrasts


class Exchangeable(Hypothesis):
    """The one sample of this hypothesis is the whole study's arrangement of labels."""

    def __init__(self, design: Design, contrasts: Contrasts) -> None:
        levels, null = design.groups.levels, "the groups have the same centre"
        name = " vs ".join(sorted(levels)) if len(levels) <= 4 else f"{len(levels)} groups"
        if design.values is not None:
            name, null = "trend", "the rows' centre does not move with the variable"
        null += ", within strata" * (design.strata is not None)
        self.description = null + ", given the covariates" * (design.covariates.size > 0)
        self.samples = Table(contrasts.labels[None], (name,), single=True)
        self.contrasts, self.exchange = contrasts, Exchange(contrasts.labels, design.blocks)

    def law(self, rows: Array, index: int) -> Exchange:
        return self.exchange

    def baseline(self, rows: Array, law: Exchange) -> Contrasts:
        return self.contrasts
