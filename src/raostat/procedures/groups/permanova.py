"""Classical PERMANOVA: a comparison of groups by one distance between the rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from raostat.geometry.gram import Gram, Matrix, gram_of
from raostat.hypotheses.rows.design import Design
from raostat.procedures.groups.comparison import Comparison, Deviations
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.parallel import serial_blas
from raostat.spaces.views.base import Views
from raostat.statistics.groups.contrasts import Contrasts
from raostat.statistics.groups.pseudo_f import PseudoF


@dataclass(frozen=True, eq=False)
class Permanova(Comparison):
    """``values`` is the matrix of the distance ``name``, or features in which it is Euclidean."""

    name: str
    values: Array
    is_matrix: bool
    is_classical = True

    def take(self, rows: Array, design: Design) -> Self:
        values = self.values[np.ix_(rows, rows) if self.is_matrix else rows]
        return replace(super().take(rows, design), values=values)

    @cached_property
    def contrasts(self) -> Contrasts:
        """Every row is kept, and strata restrict only the permutations."""
        return self.design.model(by_rows=True, strata=False)

    @cached_property
    def deviations(self) -> Deviations:
        gram, averaged = self.variation.gram, self.design.averaged
        with serial_blas():
            own = averaged(self.contrasts.deviations(gram))
        return Deviations([own], averaged(np.sqrt(gram.diagonal.clip(0))))

    def remarks(self) -> Iterator[str]:
        if self.name == "bray-curtis" and np.ptp(self.samples.sizes) > 1e-6:
            yield "Bray-Curtis distances are between the rows' shares."

    def _statistics(self) -> Iterator[PseudoF]:
        yield replace(self.variation, name=f"pseudo-F, {self.name}")

    def _gram(self, contrasts: Contrasts, views: Views | None = None) -> Gram:
        if self.is_matrix:
            return Matrix.of_distances(self.values, contrasts.nuisance.basis)
        return gram_of(contrasts.nuisance.cleared(self.values))
