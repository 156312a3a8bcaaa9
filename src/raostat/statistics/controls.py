"""Control rows as a statistic sees them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.data.tables import Table
from raostat.learning.denoise import denoise
from raostat.learning.denoised import Denoised
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property


@dataclass(frozen=True, eq=False)
class Controls:
    """The controls from which a statistic may learn."""

    reference: Table

    @cached_property
    def centre(self) -> Array:
        """Their mean profile, with half a count everywhere so that nothing is impossible."""
        sizes = self.reference.sizes
        weights = np.minimum(sizes, np.median(sizes)) / sizes
        return normalised(weights @ self.reference.values + 0.5)

    @cached_property
    def denoised(self) -> Denoised:
        """Their denoised profiles."""
        return denoise(self.reference)
