"""Every sample is drawn from some member of a model, which is not known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.measurements import Measurements, as_measurements
from raostat.hypotheses.base import Hypothesis
from raostat.laws.base import Law
from raostat.laws.bootstrap import Bootstrap
from raostat.models.base import Model, Points
from raostat.models.families.family import Family
from raostat.models.families.unrounding import unrounded
from raostat.models.nesting import Nesting
from raostat.models.submodels.mixtures import Mixture
from raostat.runtime.arrays import Array, group_equal, row_blocks
from raostat.runtime.caching import cached_property
from raostat.statistics.fit.refitted import Refitted

# Standard errors to each side of the fit at which a null of one or two parameters is calibrated
# too; with more, their errors average out. A tail of counts is jagged in a lone parameter.
REACHES, JAGGED_REACHES = (2,), (0.7, 1.4, 2.1, 3, 4)
# Expected counts, and observations, from which the member no longer matters to the level.
ENOUGH_EXPECTED, ENOUGH_OBSERVATIONS = 10, 100


@dataclass(eq=False)
class Composite(Hypothesis):
    """The parametric bootstrap: samples are drawn from the fit, and each is fitted afresh."""

    samples: Any
    nesting: Nesting
    notes: tuple[str, ...] = ()
    effort = 40  # every draw is fitted

    @classmethod
    def of_family(cls, observed: Any, null: Any, whole: Family) -> "Composite":
        """From a user's inputs, where the null is a subfamily or a dict that restricts one."""
        raw = read_observations(observed, whole)
        first = unrounded(Measurements(raw.samples[0], raw.variables), whole)
        batch = whole.space.samples(first, "the sample").batch(np.zeros(1, np.intp))
        nesting = Nesting.of_family(null, whole, batch).checked(batch)
        return cls(whole.space.samples(unrounded(raw, nesting.null), "the sample"), nesting)

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"the sample comes from {self.nesting.description}"

    @property
    def n_laws(self) -> int:  # type: ignore[override]
        return self.members.shape[1]

    @property
    def n_fitted(self) -> int:  # type: ignore[override]
        return self.nesting.sizes(self.samples.batch(np.zeros(1, np.intp)))[1]

    @cached_property
    def fits(self) -> Array:
        """Each sample's most likely member of the null."""
        return self.each(lambda batch, rows: self.nesting.null.maximum_likelihood(batch))

    @cached_property
    def members(self) -> Array:
        """Those that each sample is calibrated at, shape (samples, laws, parameters)."""
        nesting, fits = self.nesting, self.fits
        if nesting.is_pivotal:
            return nesting.null.from_free(np.zeros((len(fits), 1, fits.shape[1])))
        return self.each(lambda batch, rows: nesting.plausible(batch, fits[rows], self._reaches))

    def keys(self) -> list[Array]:
        if isinstance(self.samples, Measurements):
            return [self.samples.sizes, *self.members.reshape(len(self.samples), -1).T]
        rows = self.samples.batch(slice(None))
        return [np.unique(rows, axis=0, return_inverse=True)[1].ravel()]

    def law(self, rows: Array, index: int = 0) -> Law:
        null, member = self.nesting.null, self.members[rows[0], index]
        if not isinstance(self.samples, Measurements):
            member = null.probabilities(member)
        return Bootstrap(null.space.law(member, int(self.samples.sizes[rows[0]])))

    def baseline(self, rows: Array, law: Law) -> Refitted:
        return Refitted(self.nesting, self.samples.batch(rows[:1]))

    def reference_points(self, model: Model, rows: Array) -> Points | None:
        return self.nesting.widened(self.fits[rows])

    def expected(self, counts: Array, rows: Array) -> Array:
        return counts.sum(axis=1, keepdims=True) * self.nesting.null.probabilities(self.fits[rows])

    def departures(self) -> list[str] | None:
        """How each sample departs from its fit, in words, where categories do not say so."""
        if not (added := self.nesting.added):
            return None
        whole: Any = self.nesting.whole
        weights = whole.weights(self.each(lambda batch, rows: whole.maximum_likelihood(batch)))
        return [
            ", ".join(f"profile {name}: {row[at]:.1%}" for at, name in added.items() if row[at])
            for row in weights
        ]

    def each(self, function: Any) -> Array:
        """``function(batch, rows)`` of all the samples, in their order."""
        groups = [np.arange(len(self.samples))]
        if isinstance(self.samples, Measurements):  # which stack only at equal sizes
            groups = group_equal(self.samples.sizes)
        blocks = [
            group[part]
            for group in groups
            for part in row_blocks(len(group), self.samples.batch(group[:1]).size)
        ]
        found = np.concatenate([function(self.samples.batch(rows), rows) for rows in blocks])
        return found[np.argsort(np.concatenate(blocks))]

    @cached_property
    def _reaches(self) -> tuple[float, ...]:
        null, sizes = self.nesting.null, self.samples.sizes
        if measured := isinstance(self.samples, Measurements):
            settled = sizes.min() >= ENOUGH_OBSERVATIONS
        else:
            least = (sizes[:, None] * null.probabilities(self.fits)).min()
            settled = isinstance(null, Mixture) or least >= ENOUGH_EXPECTED
        if settled or self.n_fitted > 2:
            return ()
        return REACHES if measured or self.n_fitted == 2 else JAGGED_REACHES


def read_observations(observed: Any, family: Family) -> Measurements:
    """Not yet checked against the support, out of which rounding can carry a value."""
    if family.takes_vectors or family.discrete:
        return family.space.samples(observed, "the sample")  # type: ignore[return-value]
    return as_measurements(observed, 1, "the sample")
