"""Shiryaev-Roberts sums, one for each alternative, over changes of every size.

Each batch adds an *inflow* to a sum, the prior weight that the change begins there, and multiplies
it by the alternative's likelihood ratio. Before a change the total has the mean of what flowed in.

A *rung* holds the alternatives that a sample of one size can just show, and they never move. A
batch feeds the rungs that some ten batches like it would show, so its size may be anything.
Beside the model's alternatives a rung has a guard: each coordinate up and down, and the mean of
the recent batches, shrunk, which learns a change in any direction.
"""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass

import numpy as np

from raostat.laws.counts import Multinomial
from raostat.learning.alternatives import LEAST_GUARD, NONCENTRALITY
from raostat.runtime.archives import require
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.runtime.caching import cached_property
from raostat.spaces.base import Alternatives
from raostat.statistics.averaged.guard import DEVIATIONS

# A change midway between two rungs is found with 93% of the information.
RUNGS = 2 * 3.0 ** np.arange(32)
STORED_RUNGS = 9  # above these a family is flat, so the last one's alternatives are drawn in
HORIZONS = (0.5, 256)  # the batches that show a change; their weight peaks midway, in the log
NEAR = (0.4, 3.6)  # of a rung's noncentrality; alternatives outside are another rung's
MOST_SLOPES = 2**20  # of one rung
# Simulated streams and their length, which give the rate of false alarms to about 10%.
STREAMS, STEPS = 160, 128
FULL_WIDTH = 100  # past it streams are costly, and down to a quarter as many give the rate to 20%


@dataclass(eq=False)
class Ladder:
    """The sums of counts about ``centre``, or if that is empty, of standard normal vectors.

    Attributes:
        slopes: Shape (stored rungs, k, alternatives): the tilts.
        shares: Shape (stored rungs, alternatives): their weights. The guard has the rest.
        sums: Shape (rungs, alternatives + 2 k + 1).
        peaks: The largest term of each sum.
        starts: The batch at which that term began.
        recent: Each rung's fading total of the batches, and last, of their sizes.
        temper: The power of that learnt mean's ratio. Only files of format 1 have less than 1.
        streams: How many to simulate for a threshold.
    """

    centre: Array
    slopes: Array
    shares: Array
    sums: Array
    peaks: Array
    starts: Array
    recent: Array
    temper: float = 1.0
    streams: int = STREAMS

    @classmethod
    def of(cls, centre: Array, rungs: list[Alternatives]) -> "Ladder":
        """At rest."""
        width = rungs[0].tilts.shape[1]
        count = min(max(len(own.weights) for own in rungs), MOST_SLOPES // width)
        slopes, shares = np.zeros((len(rungs), width, count)), np.zeros((len(rungs), count))
        for rung, (tilts, weights) in enumerate(rungs):
            if kept := min(len(weights), count):
                chosen = np.arange(kept) * len(weights) // kept
                slopes[rung, :, :kept] = tilts[chosen].T
                shares[rung, :kept] = normalised(weights[chosen]) * weights.sum()
        sums, peaks, starts, recent = map(np.zeros, _state_shapes(width, count))
        streams = min(max(STREAMS * FULL_WIDTH // width, STREAMS // 4), STREAMS)
        state = sums, peaks, starts.astype(np.int64), recent
        return cls(centre, slopes, shares, *state, streams=streams)

    @classmethod
    def of_counts(cls, centre: Array, alternatives: Callable[[float], Alternatives]) -> "Ladder":
        """From the alternatives that a sample of each size can just show."""
        rungs = []
        for size in RUNGS[:STORED_RUNGS]:
            tilts, weights = alternatives(size)
            tilts = Multinomial(centre, 1).log_ratios(np.where(centre > 0, tilts, 0))
            strengths = 4 * size * np.expm1(tilts / 2) ** 2 @ centre / NONCENTRALITY
            kept = (strengths > NEAR[0]) & (strengths < NEAR[1])
            if len(weights) and not kept.any():  # the family does not reach so far
                kept = strengths >= np.median(strengths)
            rungs.append(Alternatives(tilts[kept], normalised(weights[kept]) * weights.sum()))
        return cls.of(centre, rungs)

    def __post_init__(self) -> None:
        # The kernel checks no bounds, and these may come from a file.
        stored, width, count = self.slopes.shape
        expected = [(stored, count), *_state_shapes(width, count)]
        found = [own.shape for own in (self.shares, *self._state)]
        require(found == expected and stored and self.centre.shape in ((0,), (width,)))

    def reset(self) -> None:
        """Forget the stream."""
        for own in self._state:
            own[:] = 0

    def advance(
        self, rows: Array, sizes: Array, inflows: Array, clock: int, limit: float
    ) -> tuple[Array, Array]:
        """Each row's evidence and likeliest start. The sums restart when they reach ``limit``."""
        from raostat.monitoring.kernels import advance

        rows, sizes = np.ascontiguousarray(rows, float), sizes.astype(float)
        require(rows.shape[1] == self.slopes.shape[1])
        inflows = inflows[:, None] * _rung_weights(sizes.clip(1))
        return advance(
            rows, sizes, inflows, clock, float(limit), float(self.temper), self._prior, self._state
        )

    def maxima(self, streams: Iterable[Array], size: int) -> Array:
        """The log of the greatest evidence in each stream, with an inflow of 1."""
        spare, found = copy(self), []
        spare.sums, spare.peaks, spare.starts, spare.recent = map(np.zeros_like, self._state)
        for rows in streams:
            spare.reset()
            ones = np.ones(len(rows))
            found.append(spare.advance(rows, size * ones, ones, 0, np.inf)[0].max())
        return np.log(np.maximum(found, TINY))

    @property
    def _state(self) -> tuple[Array, ...]:
        return self.sums, self.peaks, self.starts, self.recent

    @cached_property
    def _prior(self) -> tuple[Array, ...]:
        """For the kernel. A log ratio is ``slope @ row - size * offset``."""
        centre, width = self.centre.clip(TINY, 1 - 1e-16), self.slopes.shape[1]
        sources = np.minimum(np.arange(len(RUNGS)), len(self.slopes) - 1)
        scales = np.sqrt(RUNGS[sources] / RUNGS)
        tilts = (scale * self.slopes[at] for at, scale in zip(sources, scales, strict=True))
        singles = np.sqrt(NONCENTRALITY / RUNGS)[:, None] * np.repeat([1, -1], width)
        if len(centre):
            offsets = [np.log1p(self.centre @ np.expm1(own)) for own in tilts]
            null = np.tile(centre, 2)
            moved = np.sin((np.arcsin(np.sqrt(null)) + singles / 2).clip(0, np.pi / 2)) ** 2
            moved = moved.clip(null / 10, 1 - (1 - null) / 10 - 1e-16)
            rest = np.log1p(-null) - np.log1p(-moved)
            singles = np.log(moved / null) + rest
        else:
            offsets, rest = [(own**2).sum(axis=0) / 2 for own in tilts], singles**2 / 2
        guard = np.maximum(1 - self.shares.sum(axis=1, keepdims=True), LEAST_GUARD)[sources]
        weights = np.hstack(
            [self.shares[sources], np.tile(guard / 4 / width, 2 * width), guard / 2]
        )
        # The prior of `Guard`: a variance that moves Pearson's statistic by `DEVIATIONS`.
        pseudo = RUNGS / (DEVIATIONS * np.sqrt(2 / width))
        every = np.hstack([offsets, rest, 0 * guard])
        return centre, RUNGS, self.slopes, singles, every, normalised(weights), pseudo


def _state_shapes(width: int, count: int) -> list[tuple[int, int]]:
    return [(len(RUNGS), count + 2 * width + 1)] * 3 + [(len(RUNGS), width + 1)]


def _rung_weights(sizes: Array) -> Array:
    """Shape (sizes, rungs)."""
    horizons = np.log(RUNGS / sizes[:, None])
    least, most = np.log(HORIZONS)
    return normalised(np.minimum(horizons - least, most - horizons).clip(0))
