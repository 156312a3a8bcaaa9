"""The unrestricted model: any distribution on the categories."""

from dataclasses import dataclass, field

import numpy as np

from raostat.geometry.sphere import arc_length, great_circle
from raostat.models.base import CountModel, Prior, Smooth
from raostat.runtime.arrays import Array, normalised
from raostat.spaces.base import Alternatives, SampleSpace
from raostat.spaces.categories import Categories


@dataclass(eq=False)
class Simplex(CountModel, Smooth, Prior):
    """What ``within=None`` means. Its points are probability vectors."""

    space: SampleSpace = field(default_factory=Categories)
    description = "any distribution"
    default_statistic = "pearson"
    restricted = False

    def locate(self, distributions: Array) -> Array:
        return distributions

    def degrees_of_freedom(self, null: Array) -> int:
        return int(np.count_nonzero(null)) - 1

    def probabilities(self, points: Array) -> Array:
        return points

    def maximum_likelihood(self, samples: Array) -> Array:
        return normalised(samples)

    def minimum_hellinger(self, samples: Array) -> Array:
        return normalised(samples)

    def information_distance(self, first: Array, second: Array) -> Array:
        return arc_length(self.hellinger_distance(first, second))

    def as_shares(self, points: Array) -> tuple[Array, float]:
        return points, 1.0

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        return great_circle(start[0], end[0], times)

    def alternatives(self, centre: Array, size: float, share: float) -> Alternatives:
        return Alternatives.none(len(centre))
