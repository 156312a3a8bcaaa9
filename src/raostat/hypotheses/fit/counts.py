"""Every sample of counts is drawn from some member of a submodel."""

from typing import Any

import numpy as np

from raostat.hypotheses.fit.composite import REACHES, Composite
from raostat.laws.base import Law
from raostat.laws.bootstrap import Bootstrap
from raostat.laws.counts import Multinomial
from raostat.laws.pairings import Pairings, allele_counts
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property

JAGGED_REACHES = (0.7, 1.4, 2.1, 3, 4)  # a tail of counts is jagged in a lone parameter
ENOUGH_EXPECTED = 10  # in every category, for the member no longer to matter to the level


class CompositeCounts(Composite):
    """Equal samples share their laws."""

    def keys(self) -> list[Array]:
        return [np.unique(self.samples.batch(slice(None)), axis=0, return_inverse=True)[1].ravel()]

    def law(self, rows: Array, index: int = 0) -> Law:
        member = self.nesting.null.probabilities(self.members[rows[0], index])
        return Bootstrap(Multinomial(member, int(self.samples.sizes[rows[0]])))

    def expected(self, counts: Array, rows: Array) -> Array:
        return counts.sum(axis=1, keepdims=True) * self.nesting.null.probabilities(self.fits[rows])

    def reaches(self) -> tuple[float, ...]:
        expected = self.samples.sizes[:, None] * self.nesting.null.probabilities(self.fits)
        if expected.min() >= ENOUGH_EXPECTED:
            return ()
        return REACHES if self.n_fitted == 2 else JAGGED_REACHES


class Mixed(CompositeCounts):
    """The submodel is a mixture of known profiles."""

    def reaches(self) -> tuple[float, ...]:
        return ()

    def parameters(self) -> list[Any]:
        null = self.nesting.null
        return [dict(zip(null.names, row, strict=True)) for row in null.weights(self.fits).tolist()]

    def departures(self, pvalues: Array) -> list[Any]:
        """By the weights of the profiles that a larger mixture adds."""
        if not (added := self.nesting.added):
            return super().departures(pvalues)
        whole: Any = self.nesting.whole
        weights = whole.weights(self.each(lambda batch, rows: whole.maximum_likelihood(batch)))
        return [
            ", ".join(f"profile {name}: {row[at]:.1%}" for at, name in added.items() if row[at])
            for row in weights
        ]


class Equilibrium(CompositeCounts):
    """Hardy-Weinberg equilibrium, given each sample's allele counts: nothing is left unknown."""

    n_laws = 1

    @cached_property
    def alleles(self) -> Array:
        """Shape (samples, alleles)."""
        return allele_counts(self.samples.batch(slice(None)), self.nesting.null.dim + 1)

    def keys(self) -> list[Array]:
        return list(self.alleles.T)

    def law(self, rows: Array, index: int = 0) -> Pairings:
        return Pairings(self.alleles[rows[0]])

    def departures(self, pvalues: Array) -> list[Any]:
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
