"""Changes in the mean of a series whose noise is autoregressive.

Seeded binary segmentation proposes changes. Each is then judged by a likelihood ratio in which
every component's noise is fitted both with the change and without it: so a slow wander is no
change, and a real step is not lost by being taken for one. The ratio is ranked among the best that
a search finds in shuffles of the residuals.

``cuts`` are positions with both ends of the series. *Moments* are a segment's sums of products of
residuals at lags 0, 1 and 2, shape (..., 3, components).
"""

import heapq
import math
from functools import cache, partial
from itertools import pairwise

import numpy as np

from raostat.geometry.gram import CACHED_CELLS
from raostat.monitoring.components import column_squares
from raostat.monitoring.innovations import CLIP
from raostat.monitoring.kernels import best_window, cusum_profile, segment_moments, shuffled
from raostat.runtime.arrays import TINY, Array, row_blocks

# The longer a series, the nearer its best ratio is to a Gumbel law, which few shuffles can place.
MOST_SHUFFLES, LEAST_SHUFFLES, SHUFFLES_BY_SQUARED_ROWS = 999, 6, 1e8
# A long shuffle is searched in pieces, since the best of several Gumbel variables has a known law.
# Three pieces place it as well as a whole shuffle does.
PIECE_ROWS, MOST_PIECES, PIECES_PER_SHUFFLE = 1_000, 9, 3
# Of that law: it is 2 for one component, and under this for the most.
LEAST_GUMBEL_SCALE = 3.0
SECOND_LAG = 0.015  # times the root of the rows: 0.15 at 100, as from a noisy drift of memory 0.7
NORMAL_REACH = 3.0  # standard deviations, which hold all but 0.3% of normal residuals
FEW_EVENTS = 5  # a regime that expects fewer has no normal mean
# Siegmund's 95% bound on twice the log likelihood ratio of a position: -2 log(1 - sqrt(0.95)).
POSITION_BOUND = 7.35


def shuffles_for(rows: int, alpha: float) -> tuple[int, bool]:
    """How many a series gets, and whether that is too few for ``alpha`` without a Gumbel law."""
    shuffles = int(np.clip(SHUFFLES_BY_SQUARED_ROWS / rows**2, LEAST_SHUFFLES, MOST_SHUFFLES))
    return shuffles, shuffles < 5 / alpha - 1


class Series:
    """Rows of components, with their weights."""

    def __init__(self, rows: Array, weights: Array) -> None:
        self.rows, self.roots = rows, np.sqrt(weights)
        self.totals = np.append(0, weights.cumsum())
        self.sums = np.zeros((len(rows) + 1, rows.shape[1]))
        np.cumsum(weights[:, None] * rows, axis=0, out=self.sums[1:])
        self.moments = cache(partial(segment_moments, rows, self.roots, self.sums, self.totals))

    def changes(self, alpha: float, rng: np.random.Generator) -> tuple[list[int], Array]:
        """The cuts, and the p-value of each change given the others."""
        count, dim = self.rows.shape
        # A first guess, at a rough penalty, gives the scale and the residuals for the search.
        penalty = dim + 3 * np.sqrt(2 * dim) + np.log(count)
        cuts = self._search(np.ones(dim), penalty, penalty)
        residuals = self.rows - np.repeat(self._means(cuts), np.diff(cuts), axis=0)
        residuals *= self.roots[:, None]
        null = _null_ratios(_standardise(residuals), alpha, rng)
        # Heavy rows decide the means, and are noisier if light ones seldom show a rare category.
        heavy = self.roots**2 @ residuals**2 / self.totals[-1]
        first, later = np.quantile(null, [1 - alpha, max(1 - 5 * alpha, 0.5)])
        cuts = self._search(self._spread(cuts), first, later)
        while len(cuts) > 2:
            ratios = self._ratios(cuts, heavy)
            pvalues = (1 + len(null) - null.searchsorted(ratios)) / (1 + len(null))
            if pvalues.max() <= alpha:
                ratios = self._beyond_blips(cuts, residuals) - 2 * np.log(self.rows.size / alpha)
                if ratios.min() >= 0:
                    return cuts, pvalues
            weakest = int(ratios.argmin()) + 1
            del cuts[weakest]
            self._refine(cuts, range(max(weakest - 1, 1), min(weakest + 1, len(cuts) - 1)))
        return cuts, np.zeros(0)

    def intervals(self, cuts: list[int]) -> Array:
        """The first and last position that is nearly as likely as each change."""
        spread, squares = self._spread(cuts), self._regimes(cuts)[:, 0]
        # The noisier of the two regimes, along the change, sets how far its position can stray.
        along, variances = (self._steps(cuts) / spread) ** 2, squares / np.diff(cuts)[:, None]
        noisier = np.maximum(np.vecdot(variances[1:], along), np.vecdot(variances[:-1], along))
        bounds = POSITION_BOUND * (noisier / (along @ squares.sum(axis=0) / cuts[-1] + TINY)).clip(
            1
        )
        found = np.empty((len(bounds), 2), int)
        for at, bound in enumerate(bounds):
            low, cut, high = cuts[at : at + 3]
            gains = cusum_profile(self.sums, self.totals, spread, low, high)
            best = gains.max()
            # Noise in the direction of the change adds to that in its position.
            bound *= 1 + len(spread) / max(best, len(spread))
            near = low + 2 + np.flatnonzero(gains >= best - bound)
            found[at] = min(near[0], cut), max(near[-1], cut)
        return found

    def _search(self, spread: Array, first: float, later: float) -> list[int]:
        """Along the greedy path, the cuts of least cost, at a penalty for each."""
        count, path = len(self.rows), self._path(spread, 0.8 * later)
        changes, moments = [self.moments(0, count)], self.moments
        changes += [moments(a, b) + moments(b, c) - moments(a, c) for a, b, c in path]
        lows, splits, highs = np.array(path, int).reshape(-1, 3).T
        penalties = later + self._rarity(np.minimum(splits - lows, highs - splits))
        penalties[:1] += first - later
        costs = _cost(np.cumsum(changes, axis=0), count) + np.append(0, penalties.cumsum())
        cuts = [0, *sorted(splits[: costs.argmin()].tolist()), count]
        self._refine(cuts, range(1, len(cuts) - 1))
        return cuts

    def _path(self, spread: Array, least: float) -> list[tuple[int, int, int]]:
        """Segments and their splits, each the best that is left, while one gains ``least``."""
        sums, new, path = self.sums / spread, [(0, len(self.rows))], list[tuple[int, int, int]]()
        waiting: list[tuple[float, int, int, int]] = []
        while True:
            for low, high in new:
                gain, _, split, _ = best_window(sums, self.totals, low, high, 10 * least)
                if gain > least:
                    heapq.heappush(waiting, (-gain, low, split, high))
            if not waiting:
                return path
            _, low, split, high = heapq.heappop(waiting)
            path.append((low, split, high))
            new = [(low, split), (split, high)]

    def _refine(self, cuts: list[int], which: range) -> None:
        """Move some cuts, in place, each to the best position between its neighbors."""
        spread = self._spread(cuts)
        for at in which:
            gains = cusum_profile(self.sums, self.totals, spread, cuts[at - 1], cuts[at + 1])
            cuts[at] = cuts[at - 1] + 2 + int(gains.argmax())

    def _ratios(self, cuts: list[int], heavy: Array) -> Array:
        """Twice the log likelihood ratio of each change given the others, less its penalty."""
        own, count = self._regimes(cuts), len(self.rows)
        merged = np.array([self.moments(*pair) for pair in zip(cuts, cuts[2:], strict=False)])
        whole, squares = own.sum(axis=0), self._steps(cuts) ** 2
        ratios = _cost(whole - own[1:] - own[:-1] + merged, count) - _cost(whole, count)
        ratios /= (squares @ heavy / (squares.sum(axis=1) + TINY)).clip(1)
        return ratios - self._rarity(_shorter(cuts))

    def _beyond_blips(self, cuts: list[int], residuals: Array) -> Array:
        """Bennett's likelihood ratio of each change that a few rare events could make; else inf.

        Along a change, noise from events of chance p has an excess kurtosis of 1 / p.
        """
        steps = self._steps(cuts)
        second, fourth = np.zeros((2, len(steps)))
        for block in row_blocks(len(residuals), len(steps), CACHED_CELLS):
            squares = (steps @ residuals[block].T) ** 2
            second, fourth = second + squares.sum(axis=1), fourth + np.vecdot(squares, squares)
        kurtosis = len(residuals) * fourth / (second**2 + TINY) - 3
        events = _shorter(cuts) / kurtosis.clip(1e-6)
        inverse = 1 / np.diff(self.totals[cuts])
        excess = np.sqrt(np.vecdot(steps, steps) / (inverse[1:] + inverse[:-1]) / events)
        ratios = 2 * events * ((1 + excess) * np.log1p(excess) - excess)
        return np.where(events < FEW_EVENTS, ratios, np.inf)

    def _rarity(self, lengths: Array) -> Array:
        """The penalty of a change beside a short regime, which has more places to hide in.

        A mean of very few rows is far from normal, and pays twice.
        """
        return 2 * np.log(len(self.rows) / 2 / lengths) * (1 + (lengths < 7))

    def _regimes(self, cuts: list[int]) -> Array:
        """The moments of each."""
        return np.array([self.moments(*pair) for pair in pairwise(cuts)])

    def _means(self, cuts: list[int]) -> Array:
        return np.diff(self.sums[cuts], axis=0) / np.diff(self.totals[cuts])[:, None]

    def _steps(self, cuts: list[int]) -> Array:
        """From each regime's mean to the next, in long-run standard deviations."""
        return np.diff(self._means(cuts), axis=0) / self._spread(cuts)

    def _spread(self, cuts: list[int]) -> Array:
        """The long-run standard deviation of each component."""
        return np.sqrt(_noise(self._regimes(cuts).sum(axis=0), len(self.rows))[1])


def _null_ratios(residuals: Array, alpha: float, rng: np.random.Generator) -> Array:
    """The best ratios that series with no change would show, in rising order."""
    count = len(residuals)
    shuffles, gumbel = shuffles_for(count, alpha)
    # Or single rows would set the threshold for every change. `_beyond_blips` allows for them.
    noise, pieces = _standardise(residuals.clip(-NORMAL_REACH, NORMAL_REACH)), 1
    # Noise that is still far out is a few rare events, of which a piece is no fair sample.
    if gumbel and noise.max() < CLIP and noise.min() > -CLIP:
        pieces = int(np.clip(count // PIECE_ROWS, 1, MOST_PIECES))
    length, found = count // pieces, []
    for part in row_blocks(min(shuffles, math.ceil(shuffles * PIECES_PER_SHUFFLE / pieces)), count):
        orders = rng.permuted(np.tile(np.arange(count), (part.stop - part.start, 1)), axis=1)
        moments, cusums, spans = shuffled(noise, orders[:, : pieces * length].reshape(-1, length))
        # A step takes about as much from the lagged products as from the squares.
        taken = cusums[:, None] * (1 - 3 * np.arange(3) / spans[:, None])[:, :, None]
        after = moments - np.minimum(taken, moments[:, :1])
        found.append(_cost(moments, length) - _cost(after, length) - 2 * np.log(length / spans))
    ratios = np.sort(np.concatenate(found))
    if not gumbel:
        return ratios
    size = max(MOST_SHUFFLES, round(5 / alpha))
    standard = -np.log(-np.log((np.arange(size) + 0.5) / size)) - np.euler_gamma
    scale = max(ratios.std() * np.sqrt(6) / np.pi, LEAST_GUMBEL_SCALE)
    # Beside the best of more pieces, each window has as many more places to hide in.
    return ratios.mean() + scale * standard + (scale - 2) * np.log(pieces)


def _noise(moments: Array, count: int) -> tuple[Array, Array]:
    """The innovations' variance by Yule and Walker, and the long-run variance."""
    square, one, two = moments[..., 0, :] + 1e-6 * count, moments[..., 1, :], moments[..., 2, :]
    # Negative autocorrelation is mostly the trace of fitted means, and earns nothing.
    first = (one / square).clip(0, 1 - 1e-6)
    # In a short series, a free second lag would explain away a plain step.
    most = min(SECOND_LAG * count**0.5, 1 - 1e-6)
    second = ((two / square - first**2) / (1 - first**2)).clip(0, most)
    variance = square / count * (1 - first**2) * (1 - second**2)
    return variance, variance / ((1 - first) * (1 - second)) ** 2


def _cost(moments: Array, count: int) -> Array:
    """Minus twice the log likelihood of ``count`` rows."""
    return count * np.log(_noise(moments, count)[0]).sum(axis=-1)


def _shorter(cuts: list[int]) -> Array:
    """Of the two regimes beside each change."""
    lengths = np.diff(cuts)
    return np.minimum(lengths[1:], lengths[:-1])


def _standardise(rows: Array) -> Array:
    """In place."""
    rows /= np.sqrt(column_squares(rows) / len(rows)) + TINY
    return rows
