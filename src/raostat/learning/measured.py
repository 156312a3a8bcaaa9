"""A family learnt from distributions or raw samples, as a table over cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from raostat.data.distributions import as_distributions
from raostat.data.kinds import entries, holds_distributions
from raostat.data.measurements import Measurements
from raostat.learning.denoised import Denoised
from raostat.learning.manifold import REFERENCE, Manifold
from raostat.learning.tilting import smoothed
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.spaces.base import Alternatives
from raostat.spaces.cells.edges import check_variables, edges_of_distributions, edges_of_samples
from raostat.spaces.cells.grid import Cells

MOST_NOISE = 0.7  # of the weight, which a noisy reference leaves to smooth departures


class MeasuredManifold(Manifold):
    """A manifold whose columns are cells, chosen from the reference."""

    space: Cells
    columns = "cells"

    @classmethod
    def of(cls, reference: Any) -> MeasuredManifold:
        """Of some distributions or raw samples."""
        if holds_distributions(reference):
            members = as_distributions(reference, REFERENCE)[0]
            cells = Cells(edges_of_distributions(members, reference=True))
            table = cells.distributions(**{REFERENCE: reference})[0]
        else:
            raw = reference if isinstance(reference, Measurements) else _by_shape(reference)
            check_variables(raw.variables, REFERENCE)
            cells = Cells(edges_of_samples(raw.samples, reference=True), names=raw.names)
            table = cells.samples(raw, REFERENCE)
        return cls(table, cells.knowing(table))

    @cached_property
    def denoised(self) -> Denoised:
        return smoothed(self.reference, self.space)

    def alternatives(self, centre: Array, size: float, share: float) -> Alternatives:
        """The less the rows show above their noise, the more is left to smoothness."""
        tilts, weights = super().alternatives(centre, size, share)
        noise = self.denoised.error / max(self.denoised.moments[1].trace() / 4, TINY)
        return Alternatives(tilts, weights * (1 - min(noise, MOST_NOISE)))


def _by_shape(reference: Any) -> Measurements:
    first = np.asarray(
        reference[0] if hasattr(reference, "ndim") else next(iter(entries(reference)))
    )
    variables = first.shape[1] if first.ndim == 2 else 1
    check_variables(variables, REFERENCE)
    note = "The reference was read as raw samples of measurements, as its shape is not a table's."
    return Measurements(reference, variables, name=REFERENCE, notes=(note,))
