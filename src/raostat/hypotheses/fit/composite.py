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
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.statistics.fit.refitted import Refitted

# For a null of one or two parameters. With more, their errors average out.
REACHES = (2,)
ENOUGH_OBSERVATIONS = 100  # from which the member no longer matters to the level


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
    def costly(self) -> bool:  # type: ignore[override]
        return bool(self.nesting.null.costly)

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
        reaches = self.reaches() if self.n_fitted <= 2 else ()
        return self.each(lambda batch, rows: nesting.plausible(batch, fits[rows], reaches))

    def keys(self) -> list[Array]:
        return [self.samples.sizes, *self.members.reshape(len(self.samples), -1).T]

    def law(self, rows: Array, index: int = 0) -> Law:
        size = int(self.samples.sizes[rows[0]])
        return Bootstrap(self.nesting.null.space.law(self.members[rows[0], index], size))

    def baseline(self, rows: Array, law: Law) -> Refitted:
        return Refitted(self.nesting, self.samples.batch(rows[:1]))

    def reference_points(self, model: Model, rows: Array) -> Points:
        return self.nesting.widened(self.fits[rows])

    def parameters(self) -> list[Any]:
        """`fits`, as users see them."""
        return list(map(self.nesting.null.parameters, self.fits))

    def departures(self, pvalues: Array) -> list[Any]:
        """How each sample departs from its fit, in words; None where its drivers say it all."""
        return [None] * len(self.samples)

    def each(self, function: Any) -> Array:
        """``function(batch, rows)`` of all the samples, in their order."""
        blocks = list(self.blocks())
        found = np.concatenate([function(self.samples.batch(rows), rows) for rows in blocks])
        return found[np.argsort(np.concatenate(blocks))]

    def reaches(self) -> tuple[float, ...]:
        """Standard errors to each side of the fit at which a sample is calibrated too."""
        return () if self.samples.sizes.min() >= ENOUGH_OBSERVATIONS else REACHES


def read_observations(observed: Any, family: Family) -> Measurements:
    """Not yet checked against the support, out of which rounding can carry a value."""
    if family.takes_vectors or family.discrete:
        return family.space.samples(observed, "the sample")  # type: ignore[return-value]
    return as_measurements(observed, 1, "the sample")
