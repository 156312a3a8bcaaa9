"""Paths for regions with no model, and near a learnt one, where each category has its own."""

from abc import abstractmethod
from typing import Any

import numpy as np

from raostat.learning.chart import chart_at_row
from raostat.learning.manifold import Manifold
from raostat.models.base import Model
from raostat.planning.tracing import Paths, reach
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.statistics.base import Statistic
from raostat.statistics.classical import Classical, LikelihoodRatio

MOST_OUTLINE_CELLS = 2**22
ORDERED_PATHS = 48  # that are tested, as none of them stands for another
BALANCE_RIDGE = 0.1  # a score with less of the prior's weight is hardly worth making up for
# Tolerances by which a region may leave a manifold. The test bounds it too, so it can be generous.
ROOM = 2
GUARDED_FREEDOM = 4  # with its guard, the test is about as wide as chi-squared on so many, or more
MOST_WAYS = 256  # along a manifold, that stand for all where an outline is too large


class _ByCategory(Paths):
    """The first path of each category rises, and the second falls."""

    counts: Array

    @abstractmethod
    def extremes(self, radii: Array) -> Array:
        """Each category's own greatest and least probability, in linear time: shape (2, k)."""

    def outline(self, radii: Array) -> tuple[list[Array], list[Array]]:
        if len(self.stops) * len(radii) * len(self.counts) <= MOST_OUTLINE_CELLS or np.isnan(
            radii[0]
        ):
            return super().outline(radii)
        return [], [self.extremes(np.nan_to_num(radii[: 2 * len(self.counts)]))]


class Unrestricted(_ByCategory):
    """One category gains or loses, and the others keep their proportions.

    Where a test looks mostly at some ``scores``, there are also paths on which those are kept.
    """

    def __init__(self, model: Model, statistic: Statistic, counts: Array, alpha: float) -> None:
        self.counts, self.size, self.freedom = counts, counts.sum(), max(len(counts) - 1, 1)
        if isinstance(statistic, Classical):
            self.term, self.scores = statistic.term, None
        else:
            self.term, self.scores = LikelihoodRatio().term, model.space.scores(normalised(counts))
        # A null under which some empty category fills a little more often than alpha has the
        # largest critical value, and so reaches furthest.
        trace = min(1.5 * alpha, 0.5) / max(int((counts == 0).sum()), 1)
        self.weights = np.maximum(counts, trace)
        levels = np.log((counts + 0.5) / (self.size - counts + 0.5))
        # Paths that are stuck at 0 or 1 lose nothing by any radius.
        rises = np.where(counts == self.size, levels.min(), levels)
        falls = np.where(counts == 0, levels.max(), levels)
        self.keys = np.append(rises, falls + 100)[:, None]
        if self.scores is not None:
            self.keys, self.tested = np.arange(2.0 * len(self.keys))[:, None], ORDERED_PATHS

    def at(self, paths: Array, radii: Array) -> Array:
        kinds, columns = np.divmod(paths, len(self.counts))
        own, chosen = self._own(paths, radii), columns[:, None] == np.arange(len(self.counts))
        others = normalised(np.where(chosen, 0, self.weights + TINY))
        for row in np.flatnonzero(kinds > 1):
            others[row] = self._balanced(others[row], columns[row], own[row])
        return np.where(chosen, own[:, None], (1 - own[:, None]) * others)

    def extremes(self, radii: Array) -> Array:
        return self._own(np.arange(len(radii)), radii).reshape(2, -1)

    def _own(self, paths: Array, radii: Array) -> Array:
        """The share of each path's own category."""
        kinds, columns = np.divmod(paths, len(self.counts))
        seen, ends = self.counts[columns].astype(float), kinds % 2 == 0

        def share(times: Array) -> Array:
            return seen / self.size + times * (ends - seen / self.size)

        def square(times: Array) -> Array:
            mean = self.size * share(times)
            return self.term(seen, mean) + self.term(self.size - seen, self.size - mean)

        return share(reach(square, radii))

    def _balanced(self, others: Array, column: int, own: float) -> Array:
        """A tilt of the others that about restores the scores' means of 0, where those can."""
        scores: Any = self.scores
        centred = scores - (mean := others @ scores)
        gap = mean + own / max(1 - own, TINY) * scores[column]
        slopes = np.linalg.solve(
            centred.T * others @ centred + BALANCE_RIDGE * np.eye(len(gap)), -gap
        )
        return normalised(others * np.exp(np.arcsinh(centred @ slopes)))


class NearManifold(_ByCategory):
    """One category of the sample is pushed, and the result is drawn back near the learnt family.

    It may stay off it by as much as a true member can. So a precise family's paths run along it,
    and a vague one's are those of no model. Far from the reference rows a chart is a guess, so all
    keep within Clopper and Pearson's limits, which hold jointly but for ``alpha / 4``.
    """

    slack = 2  # each null has a chart of its own, which makes p-values slow and uneven
    stops = (1 / 3, 2 / 3, 1)  # a category can peak on the way

    def __init__(self, model: Manifold, counts: Array, alpha: float) -> None:
        from scipy.special import betaincinv

        denoised, shares = model.denoised.sketch, normalised(counts)[None]
        self.counts, self.sample = counts, np.sqrt(shares[0])
        self.error = 0.5 / np.sqrt(counts.sum())  # the standard one, of a root
        self.room = ROOM * model.tolerance.single / 2
        self.chart = chart = chart_at_row(denoised, denoised.most_likely(shares)[0], 6 * self.error)
        self.fit = np.sqrt(model.maximum_likelihood(shares).probabilities[0])
        self.place = 4 * (self.fit - chart.root) @ chart.tangents.T
        seen, rest, tail = counts + TINY, counts.sum() - counts + TINY, alpha / (8 * len(counts))
        low = np.where(counts > 0, betaincinv(seen, rest + 1, tail), 0)
        self.limits = low, 1 - betaincinv(rest, seen + 1, tail)
        # How the coordinates follow a push on each root, and the share of it that they take up.
        slopes = (self._along(self.error * np.eye(chart.dim)) - self.fit).T / self.error
        self.ways = np.linalg.pinv(slopes, rcond=1e-3).T
        self.leverages = (self.ways * slopes).sum(axis=1).clip(1e-6, 1)
        units = self.ways / np.maximum(np.linalg.norm(self.ways, axis=1, keepdims=True), TINY)
        # A count matters to a test as far as a path can leave the family.
        levels = min(self.room / self.error, 4) / np.sqrt(1 + counts)
        self.keys = np.column_stack([np.vstack([units, -units]), np.append(levels, -levels)])
        self.freedom = max(chart.dim, GUARDED_FREEDOM)
        self.tested = 12 if len(counts) < MOST_WAYS else 4  # wide tests are slow, and more alike

    def at(self, paths: Array, radii: Array) -> Array:
        pushes, along, room = self._pushed(paths, radii)
        chosen = paths[:, None] % len(self.counts) == np.arange(len(self.counts))
        roots = (self.sample + pushes * chosen).clip(along - room, along + room)
        low, high = self.limits
        # The others make way, so that the path's own category keeps its place.
        shares = roots.clip(0, 1 - 1e-9) ** 2
        others = np.where(chosen, 0, shares)
        scales = (1 - shares[chosen]) / (others.sum(axis=1) + TINY)
        rows = np.where(chosen, shares, scales[:, None] * others).clip(low, high)
        # What clipping added or took is shared out by each category's room.
        excess = rows.sum(axis=1, keepdims=True) - 1
        return rows - excess * normalised(np.where(excess > 0, rows - low, high - rows))

    def extremes(self, radii: Array) -> Array:
        paths = np.arange(0, len(radii), max(len(radii) // MOST_WAYS, 1))
        _, along, room = self._pushed(*self.stopping(paths, radii[paths]))
        roots = np.array([(along + room).max(axis=0), (along - room).min(axis=0).clip(0)])
        return (roots**2).clip(*self.limits)

    def _pushed(self, paths: Array, radii: Array) -> tuple[Array, Array, Array]:
        """The push on each path's root, the member that follows it, and the room about that."""
        falls, columns = np.divmod(paths, len(self.counts))
        steps, leverages = radii * self.error, self.leverages[columns]
        # Once the room is used up, the rest of the distance is made along the family.
        within = np.minimum(steps, self.room)
        pushes = np.sqrt(within**2 + (steps**2 - within**2) / leverages)
        # The chart itself strays from the family, the more the further it goes.
        stray = np.sqrt(self.chart.unexplained) * np.minimum(steps, 4 * self.error)
        pushes = (pushes * (1 - 2 * falls))[:, None]
        return pushes, self._along(pushes * self.ways[columns]), self.room + stray[:, None]

    def _along(self, moves: Array) -> Array:
        """The roots that lie so far from the fit."""
        return self.fit + self.chart.roots(self.place + moves) - self.chart.roots(self.place[None])
