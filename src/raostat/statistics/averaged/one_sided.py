"""The likelihood ratio averaged over the departures in one direction.

Every tilt rises with the values, so a sample that has moved the other way scores less than one
that has not moved. There is no guard, which would answer to either direction.
"""

from dataclasses import dataclass

import numpy as np

from raostat.laws.counts import CountLaw
from raostat.models.base import Model
from raostat.runtime.arrays import Array
from raostat.spaces.base import Alternatives
from raostat.spaces.ratings import SHIFT_STRENGTH, midranks
from raostat.statistics.averaged.ratio import Mixture
from raostat.statistics.base import Baseline, Scorer, Statistic

WIDEST_TAIL = 0.1
TAIL_WEIGHT = 0.25  # costs about 0.02 of power against a shift of every value


@dataclass(frozen=True)
class OneSided(Statistic):
    """For higher values if ``sign`` is 1, and lower if it is -1."""

    sign: int
    name = "averaged-likelihood"

    def bind(self, model: Model, law: CountLaw, baseline: Baseline) -> Scorer:
        size, expected = law.effective_size, law.total * law.centre
        ranks = (self.sign * midranks(law.centre)).clip(-100, 100)
        found = Alternatives(ranks[None] * np.sqrt(min(SHIFT_STRENGTH / size, 2)), np.ones(1))
        if model.space.binned:
            found = self._tails(law.centre, size).followed_by(found)
        mixture = Mixture(law.log_ratios(found.tilts), found.weights)

        def evaluate(counts: Array) -> Array:
            # A wider sample's mean rank varies more, so as in Brunner and Munzel's test it is
            # studentised. That only shrinks a departure, which keeps Markov's bound.
            variance = sum(
                (part @ ranks**2 - (part @ ranks) ** 2 / own) * size / own**2
                for part, own in zip(law.parts(counts), law.sizes, strict=True)
            )
            return mixture(expected + (counts - expected) / np.maximum(variance, 1)[:, None] ** 0.5)

        return Scorer(evaluate, is_likelihood_ratio=True)

    def _tails(self, centre: Array, size: float) -> Alternatives:
        """More measurements beyond each of the outer cuts."""
        beyond = centre[:: -self.sign].cumsum()[:: -self.sign]
        shares = beyond[(centre > 0) & (beyond <= WIDEST_TAIL)].repeat(2)[:, None]
        # Two more observations and three standard deviations; and a gross excess.
        heights = np.log1p((2 + 3 * np.sqrt(size * shares)) / (size * shares + 1e-3))
        heights[::2] *= 2.5
        weights = np.full(len(shares), TAIL_WEIGHT / max(len(shares), 1))
        return Alternatives(heights * (beyond <= shares), weights)
