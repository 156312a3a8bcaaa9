"""Hardy-Weinberg equilibrium, given each sample's allele counts, which leaves nothing unknown."""

from typing import Any

import numpy as np

from raostat.hypotheses.fit.composite import Composite
from raostat.laws.pairings import Pairings, allele_counts
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property


class Equilibrium(Composite):
    """Samples with the same allele counts share their law."""

    n_laws = 1

    @cached_property
    def alleles(self) -> Array:
        """Shape (samples, alleles)."""
        return allele_counts(self.samples.batch(slice(None)), self.nesting.null.dim + 1)

    def keys(self) -> list[Array]:
        return list(self.alleles.T)

    def law(self, rows: Array, index: int = 0) -> Pairings:
        return Pairings(self.alleles[rows[0]])

    def departures(self) -> list[Any]:
        """By Wright's inbreeding coefficient: the share of heterozygotes that are missing."""
        sizes, (first, second) = self.samples.sizes, np.triu_indices(self.alleles.shape[1])
        seen = self.samples.batch(slice(None))[:, first != second].sum(axis=1)
        expected = sizes - (self.alleles.astype(float) ** 2).sum(axis=1) / (4 * sizes)
        # With many alleles, a departure may lie in a few genotypes, and leave F within noise of 0.
        least = 2 * expected / np.sqrt(sizes * self.nesting.null.dim) * (len(first) > 3) + 1e-9
        columns = zip(seen.tolist(), expected.tolist(), least.tolist(), strict=True)
        return [
            f"too {'few' if own < usual else 'many'} heterozygotes (F = {1 - own / usual:.3g})"
            if abs(own - usual) > noise
            else ""
            for own, usual, noise in columns
        ]
