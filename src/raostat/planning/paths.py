"""Paths from a sample's fit on which each probability or parameter goes furthest.

A confidence region's bounds are where its test starts to reject on these paths. A point on a path
is named by its radius: the root of its distance from the fit, on the scale of chi-squared.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.geometry.optimise import minimise
from raostat.learning.chart import chart_at_row
from raostat.learning.manifold import Manifold
from raostat.models.base import CountModel
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.runtime.limits import whole_number
from raostat.statistics.base import Term

MOST_PARAMETERS = 30  # Newton steps cost the square of this
GROWTH = 1.5  # of the radius, from one node of a path to the next
MOST_LOG = 30  # how far a path takes a parameter's logarithm, where the data set no limit
# The guard accepts a lone count up to this many times as far out as a step along the family.
GUARD_REACH = 2
# Tolerances by which a region may leave a manifold. The test bounds it too, so it can be generous.
ROOM = 2
RIDGE = 0.1  # a score with less of the prior's weight than this is hardly worth making up for
FRACTIONS = np.array([1, 2 / 3, 1 / 3, 0])  # of a step, as a category can peak on the way


class Paths(ABC):
    """Paths up and down for each quantity that has bounds.

    Attributes:
        keys: One row for each path. A test stops at about the same radius where they are close.
        freedom: Of the chi-squared distribution that a radius roughly has.
        least: The share of that distribution's radius below which one path stands for no other.
    """

    least = 0.0
    tested = 8  # critical values change slowly, so a few paths stand for their neighbors
    keys: Array
    freedom: int

    @abstractmethod
    def at(self, paths: Array, radii: Array) -> Array:
        """Rows in the form of the null. A path stays at its end, if it has one."""


class Unrestricted(Paths):
    """One category gains or loses, and the others keep their proportions.

    Where a test looks mostly at some ``scores``, there are also paths on which those are kept.
    """

    def __init__(self, counts: Array, term: Term, alpha: float, scores: Array | None) -> None:
        self.counts, self.term, self.size, self.scores = counts, term, counts.sum(), scores
        # A null under which some empty category fills a little more often than alpha has the
        # largest critical value, and so reaches furthest.
        trace = min(1.5 * alpha, 0.5) / max(int((counts == 0).sum()), 1)
        self.weights, self.freedom = np.maximum(counts, trace), max(len(counts) - 1, 1)
        levels = np.log((counts + 0.5) / (self.size - counts + 0.5))
        # Paths that are stuck at 0 or 1 lose nothing by any radius.
        rises = np.where(counts == self.size, levels.min(), levels)
        falls = np.where(counts == 0, levels.max(), levels)
        self.keys = np.append(rises, falls + 100)[:, None]
        if scores is not None:
            self.keys, self.tested = np.arange(2.0 * len(self.keys))[:, None], 48

    def at(self, paths: Array, radii: Array) -> Array:
        kinds, columns = np.divmod(paths, len(self.counts))
        ends = kinds % 2 == 0
        seen = self.counts[columns].astype(float)

        def share(times: Array) -> Array:
            return seen / self.size + times * (ends - seen / self.size)

        def square(times: Array) -> Array:
            mean = self.size * share(times)
            return self.term(seen, mean) + self.term(self.size - seen, self.size - mean)

        own, chosen = share(_reach(square, radii)), columns[:, None] == np.arange(len(self.counts))
        others = normalised(np.where(chosen, 0, self.weights + TINY))
        for row in np.flatnonzero(kinds > 1) if self.scores is not None else ():
            others[row] = self._balanced(others[row], columns[row], own[row])
        return np.where(chosen, own[:, None], (1 - own[:, None]) * others)

    def _balanced(self, others: Array, column: int, own: float) -> Array:
        """A tilt of the others that about restores the scores' means of 0, where those can."""
        scores: Any = self.scores
        centred = scores - (mean := others @ scores)
        gap = mean + own / max(1 - own, TINY) * scores[column]
        slopes = np.linalg.solve(centred.T * others @ centred + RIDGE * np.eye(len(gap)), -gap)
        return normalised(others * np.exp(np.arcsinh(centred @ slopes)))


class Profiled(Paths):
    """Where the profile likelihood of each of ``outputs(points)`` is attained."""

    def __init__(self, model: Any, batch: Array, outputs: Callable[[Array], Array], radius: float):
        self.model, self.batch, self.outputs = model, batch, outputs
        self.fit = model.maximum_likelihood(batch)
        self.freedom = whole_number(self.fit.size, "A region's parameters", most=MOST_PARAMETERS)
        self.best, self.centre = model.log_likelihood(batch, self.fit), model.to_free(self.fit)
        counted = isinstance(model, CountModel)
        self.most: Any
        guess, self.most = (0.1, 0.3) if counted else model.free_scales(self.fit)
        self.limits = np.inf if counted else MOST_LOG / 2 * self.most
        self.units = natural_units(self._free_deviance, self.centre, guess, self.most)
        # Every path starts from the best of some small steps, none of which lies on a fold.
        axes = np.vstack([np.eye(self.freedom), -np.eye(self.freedom)])
        steps = self.centre + self.units * (axes + 0.01 * np.sqrt(2 + np.arange(self.freedom)))
        self.middle = outputs(self.fit)[0]
        gaps = outputs(model.from_free(steps)) - self.middle
        gaps = np.hstack([gaps, -gaps]) * np.isfinite(self._free_deviance(steps))[:, None]
        moving = gaps.max(axis=0) > 1e-14 * np.abs(np.tile(self.middle, 2))
        self.signs, self.columns = np.divmod(np.flatnonzero(moving), len(self.middle))
        self.free, self.radius = steps[gaps.argmax(axis=0)[moving]], radius / GROWTH
        # A positive parameter falls by ratios, or one fitted near infinity would never get far.
        shifted = (
            outputs(self.fit + (1 + np.abs(self.fit)) * np.isinf(self.limits))[0]
            if not counted
            else np.nan
        )
        self.by_ratio = ((shifted == self.middle) & (self.middle > 0))[self.columns] & (
            self.signs > 0
        )
        if not counted:  # a shape that may be negative has a limit too, but must cross 0
            lowest = model.from_free(self.centre - np.where(np.isinf(self.limits), 0, MOST_LOG * 2))
            self.by_ratio &= (outputs(lowest)[0] >= 0)[self.columns]
        self.nodes = [self.fit.repeat(len(self.free), axis=0)]
        self._extend()
        ways = (model.to_free(self.nodes[1]) - self.centre) / self.units
        self.keys = ways / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), TINY)

    def at(self, paths: Array, radii: Array) -> Array:
        while self.radius < 1.1 * radii.max():
            self._extend()
        nodes, rows = np.array(self.nodes)[:, paths], np.arange(len(paths))

        def points(times: Array) -> Array:
            legs, parts = np.divmod(times * (len(nodes) - 1), 1)
            start, end = (nodes[legs.astype(int) + step, rows] for step in (0, 1))
            # A parameter that runs off to infinity, as Student's df can, goes by its reciprocal.
            away = np.isfinite(self.limits) & (start > 0) & (end > 1e6 * (1 + start))
            ratios, parts = np.divide(start, end, np.ones(end.shape), where=away), parts[:, None]
            return start + parts * ratios / (1 - parts + parts * ratios) * (end - start)

        found = points(_reach(lambda times: self._deviance(points(times)), radii))
        return self.outputs(found) if isinstance(self.model, CountModel) else found

    def _extend(self) -> None:
        """One more node. At the least of this loss, a quadratic deviance is the radius squared.

        The high power keeps it near that where the deviance grows only as a logarithm.
        """
        self.radius *= GROWTH

        def loss(free: Array, rows: Array) -> Array:
            own = self.outputs(self.model.from_free(free))[
                ..., range(len(rows)), self.columns[rows]
            ]
            gaps = (own - self.middle[self.columns[rows]]) * (1 - 2 * self.signs[rows])
            gaps = np.where(self.by_ratio[rows], np.log1p(gaps / own), gaps)
            stray = (((free - self.centre) / self.limits) ** 8).sum(axis=-1)
            return (self._free_deviance(free) / self.radius**2) ** 6 / 12 - np.log(gaps) + stray

        units = np.minimum(self.units * self.radius, self.most)
        self.free = minimise(loss, self.free, self.batch.size, units, noise=1e-3)[0]
        self.nodes.append(self.model.from_free(self.free))

    def _deviance(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return 2 * (self.best - self.model.log_likelihood(self.batch, points))

    def _free_deviance(self, free: Array) -> Array:
        return self._deviance(self.model.from_free(free))


class NearManifold(Paths):
    """Along the learnt family, and off it by as much as a true member can be."""

    least = 1.0  # a path can be cut short by a bend that its neighbors do not meet

    def __init__(self, model: Manifold, counts: Array) -> None:
        denoised, self.unit = model.denoised.sketch, 1 / np.sqrt(counts.sum())
        shares, self.room = normalised(counts)[None], ROOM * model.tolerance.single / 2
        self.chart = chart = chart_at_row(denoised, denoised.most_likely(shares)[0], 3 * self.unit)
        self.fit = np.sqrt(model.maximum_likelihood(shares).probabilities[0])
        self.place = 4 * (self.fit - chart.root) @ chart.tangents.T
        # The sample has a say in where the family lies, by the ratio of the two errors.
        gain = self.room**2 / (self.room**2 + self.unit**2 / 4)
        self.offset = (gain * (np.sqrt(shares[0]) - self.fit)).clip(-self.room, self.room)
        near = chart.roots(self.place + self.unit * np.vstack([np.eye(chart.dim), [0] * chart.dim]))
        slopes = (near[:-1] - near[-1]).T
        self.counts = counts
        self.span = np.linalg.qr(np.column_stack([self.fit, slopes]))[0]
        ways = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), TINY)
        self.keys = np.tile(np.vstack([ways, -ways]), (len(FRACTIONS), 1))
        self.freedom = max(chart.dim, 1)

    def at(self, paths: Array, radii: Array) -> Array:
        parts, falls, columns = np.unravel_index(paths, (len(FRACTIONS), 2, len(self.fit)))
        steps, signs = radii * self.unit, 1 - 2 * falls
        moves = (FRACTIONS[parts] * steps)[:, None] * self.keys[paths]
        roots = self.fit + self.chart.roots(self.place + moves) - self.chart.roots(self.place[None])
        # Towards the category, and at right angles to the family.
        across = (columns[:, None] == np.arange(len(self.fit))) - self.span[columns] @ self.span.T
        lengths = np.linalg.norm(across, axis=1).clip(1e-3)
        # A small count has a longer tail than its root suggests.
        reach = GUARD_REACH * steps / 2 * (1 + 0.3 / np.sqrt(1 + self.counts[columns]))
        offsets = self.offset + (signs * reach / lengths)[:, None] * across
        # The chart itself strays from the family, the more the further it goes.
        room = (
            self.room + np.sqrt(self.chart.unexplained) * steps[:, None].clip(max=4 * self.unit) / 2
        )
        roots += offsets.clip(-room, room)
        # A trace, as a null of 0 would reject a count outright, though 0 is all but reached.
        return normalised(np.maximum(roots, self.unit / 30) ** 2)

    def boxed(self, rows: Array, alpha: float) -> Array:
        """Within Clopper and Pearson's limits, which hold jointly but for ``alpha / 4``.

        Far from the reference rows a chart is a guess, and a borrowed radius overshoots.
        """
        from scipy.special import betaincinv

        seen, rest = self.counts + TINY, self.counts.sum() - self.counts + TINY
        tail = alpha / (8 * len(seen))
        low, high = betaincinv(seen, rest + 1, tail), 1 - betaincinv(rest, seen + 1, tail)
        rows = rows.clip(low, high)
        # What clipping added or took is shared out by each category's room.
        excess = rows.sum(axis=1, keepdims=True) - 1
        return rows - excess * normalised(np.where(excess > 0, rows - low, high - rows) + TINY)


def _reach(square: Callable[[Array], Array], radii: Array) -> Array:
    """For each path, the last time in [0, 1) at which ``square`` is within its radius squared."""
    times = np.zeros(len(radii))
    for step in 0.5 ** np.arange(1, 51):
        times += step * (square(times + step) <= radii**2)
    return times
