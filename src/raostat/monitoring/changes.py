"""Date the changes in a finished series.

Seeded binary segmentation proposes changes in the mean of the rows' principal components. Each is
then judged by a likelihood ratio in which every component's noise is autoregressive, fitted both
with the change and without it: so a slow wander is no change, and a real step is not lost by being
taken for one. The ratio is ranked among the best that a search finds in shuffles of the residuals.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from raostat.data.kinds import is_measured_reference
from raostat.data.measurements import Measurements
from raostat.data.records import Records
from raostat.data.tables import as_table
from raostat.monitoring.innovations import CLIP
from raostat.monitoring.records import Scores
from raostat.monitoring.results import Changes, leading
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.parallel import serial_blas
from raostat.runtime.seeds import Seed, resolve_seed, stream
from raostat.spaces.views.choice import views_of

LEAST_ROWS = 8
MOST_COMPONENTS = 24
# The fewest and most. The longer a series, the nearer its best ratio is to a Gumbel law.
SHUFFLES, SHUFFLES_BY_SQUARED_ROWS = (6, 999), 1e8
# A long series has few shuffles, which only place a Gumbel law. Its scale is 2 for one component,
# and under this for the most.
LEAST_SCALE = 3.0
SECOND_LAG = 0.015  # times the root of the rows: 0.15 at 100, as from a noisy drift of memory 0.7
NORMAL_REACH = 3.0  # standard deviations, which hold all but 0.3% of normal residuals
FEW_EVENTS = 5  # a regime that expects fewer has no normal mean
# Siegmund's 95% bound on twice the log likelihood ratio of a position: -2 log(1 - sqrt(0.95)).
INTERVAL = 7.35


def change_points(table: Any, *, alpha: float = 0.05, rng: Seed = None) -> Changes:
    """Find where a series of batches changes, with no penalty to tune.

    Variation between batches and autocorrelation are taken from the series itself.

    Args:
        table: Counts or shares, one batch to a row in time order; or `Measurements`, or `Records`.
            An array or series of one dimension has one measurement to a row.
        alpha: The chance of finding any change in a series that has none.
        rng: A seed or generator. The result reports the seed that repeats the run.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> shares = np.repeat([[0.5, 0.3, 0.2], [0.3, 0.3, 0.4]], [30, 20], axis=0)
        >>> rs.change_points(np.random.default_rng(0).multinomial(100, shares), rng=1).positions
        array([30])
    """
    alpha, seed = fraction(alpha, "alpha"), resolve_seed(rng)
    given, views, features, sizes, set_aside = _read(table)
    if len(sizes) < LEAST_ROWS:
        raise InputError(
            f"A series needs at least {LEAST_ROWS} batches, one to a row. There are {len(sizes)}."
        )
    with serial_blas():
        series = _Series.of(features, sizes)
        shuffles = int(np.clip(SHUFFLES_BY_SQUARED_ROWS / len(sizes) ** 2, *SHUFFLES))
        positions, pvalues = series.changes(alpha, shuffles, stream(seed, 0))
    names = given.rows or tuple(map(str, range(len(given))))
    cuts, levels = [0, *positions, len(sizes)], views.levels
    drivers = _drivers(views.names, views.coordinates, levels, cuts)
    places, intervals = np.flatnonzero(given.sizes), series.intervals(cuts)
    intervals = places[intervals - [1, 0]] + [1, 0]  # a change may lie among empty rows
    if len(places) < len(given):
        levels = levels[(np.cumsum(given.sizes > 0) - 1).clip(0)]
    found = places[positions], np.array(pvalues), intervals
    notes = (*given.notes, *views.notes, *set_aside)
    return Changes(*found, drivers, names, views.names, levels, alpha, shuffles, seed, notes)


def _read(table: Any) -> tuple[Any, Any, Array, Array, tuple[str, ...]]:
    """The batches; the views, features and sizes of those that are not empty; and notes."""
    if isinstance(table, Records):
        (space, notes), sizes = Scores.of(None, table), table.sizes
        levels = space.samples(table, "the series").values / sizes[:, None]
        features = levels / np.sqrt(space.variances)
        views: Any = SimpleNamespace(
            names=space.labels, coordinates=features, levels=levels, notes=()
        )
        return table, views, features, sizes, notes
    if getattr(table, "ndim", 0) == 1:  # one measurement at a time
        named = getattr(getattr(table, "index", None), "is_unique", False)
        values = np.asarray(table)[:, None]
        table = Measurements(dict(zip(table.index, values, strict=True)) if named else list(values))
    if is_measured_reference(table):
        samples = Measurements(table, name="the series")
        measured = views_of(samples)
        return samples, measured, measured.features, samples.sizes, ()
    table = as_table(table, "the series", empty_rows=True)
    filled = np.flatnonzero(table.sizes)
    views = views_of(
        table if len(filled) == len(table) else as_table(table.take(filled), "the series")
    )
    # Roots lie on a sphere. Along its radius they hold only the square of their noise.
    radius = views.coordinates.sum(axis=0)
    features = views.coordinates - np.outer(views.coordinates @ radius, radius / (radius @ radius))
    return table, views, features, views.totals, ()


def _drivers(names: Any, features: Array, levels: Array, cuts: list[int]) -> list[Any]:
    """Of each change, by Welch's statistic between the regimes on either side."""
    counts = np.diff(cuts)[:, None]
    means, squares, shown = (
        np.add.reduceat(own, cuts[:-1]) / counts for own in (features, features**2, levels)
    )
    errors = (squares - means**2 + 1e-12 * squares) / (counts - 1) + TINY
    scores = np.diff(means, axis=0) / np.sqrt(errors[1:] + errors[:-1])
    return [leading(names, *own) for own in zip(shown[1:], shown, scores, strict=False)]


def _shorter(cuts: list[int]) -> Array:
    """Of the two regimes beside each change."""
    return np.minimum(np.diff(cuts)[1:], np.diff(cuts)[:-1])


def _standard(rows: Array) -> Array:
    return rows / (np.sqrt(_squares(rows) / len(rows)) + TINY)


def _squares(rows: Array) -> Array:
    return np.einsum("ij,ij->j", rows, rows)


class _Series:
    """Rows of components, with their weights. ``cuts`` are positions with both ends."""

    def __init__(self, rows: Array, weights: Array) -> None:
        self.rows, self.roots = rows, np.sqrt(weights)
        self.totals = np.append(0, weights.cumsum())
        self.sums = np.vstack([0 * rows[0], (weights[:, None] * rows).cumsum(axis=0)])
        self.moments = cache(self._moments)

    @classmethod
    def of(cls, features: Array, sizes: Array) -> _Series:
        """The components do not depend on the order of the rows, so shuffles are like them."""
        centred = features - features.mean(axis=0)
        # A squared step between rows is linear in their 1 / size, which gives the weights.
        noise, inverse = np.ones(len(sizes)), 1 / sizes
        if np.ptp(sizes) and (steps := _squares(np.diff(centred, axis=0).T)).any():
            from scipy.optimize import nnls

            terms = np.column_stack([0 * steps + 2, inverse[1:] + inverse[:-1]])
            # Each step's error is as large as its mean, or the smallest batches would decide.
            parts = np.array([inverse.min(), 1])
            for _ in range(3):
                parts = nnls(terms / (terms @ parts)[:, None], steps / (terms @ parts))[0]
            noise = parts @ [noise, inverse]
        weights = np.median(noise) / noise
        weighted = centred * np.sqrt(weights)[:, None]
        if wide := weighted.shape[1] > len(weighted):
            values, axes = np.linalg.eigh(weighted @ weighted.T)
        else:
            values, axes = np.linalg.eigh(weighted.T @ weighted)
        count = np.clip(
            (values > 1e-9 * values[-1]).sum(), 1, min(MOST_COMPONENTS, len(sizes) // 4)
        )
        rows = centred @ (weighted.T @ axes[:, -count:] if wide else axes[:, -count:])
        rows /= np.sqrt(_squares(np.diff(rows, axis=0)) / (2 * len(rows) - 2)) + TINY
        # Outliers are drawn in towards the median of the seven rows about them.
        reach, steps = CLIP / np.sqrt(weights), np.abs(np.diff(rows, axis=0))
        far = np.pad(steps > np.minimum(reach[1:], reach[:-1])[:, None], ((1, 1), (0, 0)))
        at, column = np.divmod(np.flatnonzero(far[1:] | far[:-1]), count)
        around = np.pad(np.arange(len(rows)), 3, "reflect")[at[:, None] + np.arange(7)]
        middle = np.sort(rows[around, column[:, None]])[:, 3]
        rows[at, column] = rows[at, column].clip(middle - reach[at], middle + reach[at])
        return cls(rows, weights)

    def changes(
        self, alpha: float, shuffles: int, rng: np.random.Generator
    ) -> tuple[list[int], list[float]]:
        """The positions and their p-values."""
        from raostat.monitoring.kernels import shuffled

        count, dim = self.rows.shape
        # A first guess, at a rough penalty, gives the scale and the residuals for the search.
        penalty = dim + 3 * np.sqrt(2 * dim) + np.log(count)
        cuts = self._search(np.ones(dim), penalty, penalty)
        means = np.repeat([self._mean(*own) for own in pairwise(cuts)], np.diff(cuts), axis=0)
        residuals = _standard((self.rows - means) * self.roots[:, None])
        # Or single rows would set the threshold for every change. `_beyond_blips` allows for them.
        noise = _standard(residuals.clip(-NORMAL_REACH, NORMAL_REACH))
        # Heavy rows decide the means, and are noisier if light ones seldom show a rare category.
        heavy = self.roots**2 @ residuals**2 / self.totals[-1]
        orders = (
            rng.permuted(np.tile(np.arange(count), (part.stop - part.start, 1)), axis=1)
            for part in row_blocks(shuffles, count)
        )
        drawn = np.concatenate([shuffled(noise, own) for own in orders])
        moments, taken, spans = drawn[:, :3], drawn[:, 3:4], drawn[:, 4, 0]
        taken = taken * (1 - 3 * np.arange(3)[:, None] / spans[:, None, None])
        after = moments - np.minimum(taken, moments[:, :1])
        gains = np.sort(self._cost(moments) - self._cost(after) - 2 * np.log(count / spans))
        if shuffles < 5 / alpha - 1:
            levels = (np.arange(size := max(SHUFFLES[1], round(5 / alpha))) + 0.5) / size
            scale = max(gains.std() * np.sqrt(6) / np.pi, LEAST_SCALE)
            gains = gains.mean() - scale * (np.log(-np.log(levels)) + np.euler_gamma)
        cuts = self._search(
            self._spread(cuts),
            np.quantile(gains, 1 - alpha),
            np.quantile(gains, max(1 - 5 * alpha, 0.5)),
        )
        while len(cuts) > 2:
            own = np.array([self.moments(*pair) for pair in pairwise(cuts)])
            merged = np.array([self.moments(*pair) for pair in zip(cuts, cuts[2:], strict=False)])
            ratios = self._cost(own.sum(axis=0) - own[1:] - own[:-1] + merged) - self._cost(
                own.sum(axis=0)
            )
            squares = self._steps(cuts) ** 2
            ratios = ratios / (squares @ heavy / (squares.sum(axis=1) + TINY)).clip(1)
            ratios -= self._rarity(_shorter(cuts))
            pvalues = (1 + len(gains) - gains.searchsorted(ratios)) / (1 + len(gains))
            if pvalues.max() <= alpha:
                ratios = self._beyond_blips(cuts, residuals) - 2 * np.log(self.rows.size / alpha)
                if ratios.min() >= 0:
                    return cuts[1:-1], pvalues.tolist()
            weakest = int(ratios.argmin()) + 1
            del cuts[weakest]
            self._refine(cuts, range(max(weakest - 1, 1), min(weakest + 1, len(cuts) - 1)))
        return [], []

    def intervals(self, cuts: list[int]) -> Array:
        """The positions that are nearly as likely as each of the cuts."""
        spread, found = self._spread(cuts), []
        pooled = sum(self.moments(*own)[0] for own in pairwise(cuts)) / len(self.rows)
        for low, cut, high in zip(cuts, cuts[1:], cuts[2:], strict=False):
            gains = self._profile(low, high, spread)
            # Noise in the direction of the change adds to that in its position.
            bound = INTERVAL * (1 + len(spread) / max(gains.max(), len(spread)))
            # And the noisier of the two regimes sets how far it can stray.
            step = ((self._mean(low, cut) - self._mean(cut, high)) / spread**2) ** 2
            most = max(self.moments(a, b)[0] @ step / (b - a) for a, b in ((low, cut), (cut, high)))
            bound *= max(most / (pooled @ step + TINY), 1)
            near = low + 2 + np.flatnonzero(gains >= gains.max() - bound)
            found.append([min(near[0], cut), max(near[-1], cut)])
        return np.array(found, int).reshape(-1, 2)

    def _beyond_blips(self, cuts: list[int], residuals: Array) -> Array:
        """Bennett's likelihood ratio of each change that a few rare events could make; else inf.

        Along a change, noise from events of chance p has an excess kurtosis of 1 / p.
        """
        steps = self._steps(cuts)
        squares = (residuals @ steps.T) ** 2
        kurtosis = len(squares) * _squares(squares) / (squares.sum(axis=0) ** 2 + TINY) - 3
        events = _shorter(cuts) / kurtosis.clip(1e-6)
        inverse = 1 / np.diff(self.totals[cuts])
        excess = np.sqrt(_squares(steps.T) / (inverse[1:] + inverse[:-1]) / events)
        ratios = 2 * events * ((1 + excess) * np.log1p(excess) - excess)
        return np.where(events < FEW_EVENTS, ratios, np.inf)

    def _search(self, spread: Array, first: float, later: float) -> list[int]:
        """Along the greedy path, the cuts of least cost with these penalties for each."""
        splits, penalties, changes = [], [0.0], [self.moments(0, len(self.rows))]
        for low, split, high in self._path(spread, 0.8 * later):
            splits.append(split)
            penalties.append(
                (later if splits[1:] else first) + self._rarity(min(split - low, high - split))
            )
            changes.append(
                self.moments(low, split) + self.moments(split, high) - self.moments(low, high)
            )
        costs = self._cost(np.cumsum(changes, axis=0)) + np.cumsum(penalties)
        cuts = [0, *sorted(splits[: costs.argmin()]), len(self.rows)]
        self._refine(cuts, range(1, len(cuts) - 1))
        return cuts

    def _path(self, spread: Array, least: float) -> Iterator[tuple[int, int, int]]:
        from raostat.monitoring.kernels import best_window

        sums, waiting, new = self.sums / spread, [], [(0, len(self.rows))]  # type: ignore[var-annotated]
        while True:
            for low, high in new:
                gain, _, split, _ = best_window(sums, self.totals, low, high, 10 * least)
                if gain > least:
                    heapq.heappush(waiting, (-gain, low, split, high))
            if not waiting:
                return
            _, low, split, high = heapq.heappop(waiting)
            yield low, split, high
            new = [(low, split), (split, high)]

    def _refine(self, cuts: list[int], which: range) -> None:
        """Move some cuts, in place, each to the best position between its neighbors."""
        spread = self._spread(cuts)
        for at in which:
            cuts[at] = (
                cuts[at - 1] + 2 + int(self._profile(cuts[at - 1], cuts[at + 1], spread).argmax())
            )

    def _profile(self, low: int, high: int, spread: Array) -> Array:
        """The squared CUSUM of each split from ``low + 2`` to ``high - 2``."""
        sums, totals = (own[low + 2 : high - 1] - own[low] for own in (self.sums, self.totals))
        total = self.totals[high] - self.totals[low]
        gaps = sums - totals[:, None] / total * (self.sums[high] - self.sums[low])
        return gaps**2 @ spread**-2 * total / (totals * (total - totals))

    def _steps(self, cuts: list[int]) -> Array:
        """From each regime's mean to the next, in long-run standard deviations."""
        means = np.diff(self.sums[cuts], axis=0) / np.diff(self.totals[cuts])[:, None]
        return np.diff(means, axis=0) / self._spread(cuts)

    def _mean(self, low: int, high: int) -> Array:
        return (self.sums[high] - self.sums[low]) / (self.totals[high] - self.totals[low])

    def _moments(self, low: int, high: int) -> Array:
        """A segment's sums of products of residuals at lags 0, 1 and 2: shape (3, components)."""
        from raostat.monitoring.kernels import lagged_products

        found, own = np.zeros((3, self.rows.shape[1])), slice(low, high)
        lagged_products(self.rows[own], self._mean(low, high), self.roots[own], found)
        return found

    def _noise(self, moments: Array) -> tuple[Array, Array]:
        """The innovations' variance by Yule and Walker, and the long-run variance."""
        square, one, two = np.moveaxis(moments, -2, 0)
        square = square + 1e-6 * len(self.rows)
        # Negative autocorrelation is mostly the trace of fitted means, and earns nothing.
        first = (one / square).clip(0, 1 - 1e-6)
        # In a short series, a free second lag would explain away a plain step.
        most = min(SECOND_LAG * np.sqrt(len(self.rows)), 1 - 1e-6)
        second = ((two / square - first**2) / (1 - first**2)).clip(0, most)
        variance = square / len(self.rows) * (1 - first**2) * (1 - second**2)
        return variance, variance / ((1 - first) * (1 - second)) ** 2

    def _rarity(self, lengths: Any) -> Any:
        """The penalty of a change beside a short regime, which has more places to hide in.

        A mean of very few rows is far from normal, and pays twice.
        """
        return 2 * np.log(len(self.rows) / 2 / lengths) * (1 + (lengths < 7))

    def _cost(self, moments: Array) -> Array:
        return len(self.rows) * np.log(self._noise(moments)[0]).sum(axis=-1)

    def _spread(self, cuts: list[int]) -> Array:
        return np.sqrt(
            self._noise(np.sum([self.moments(*own) for own in pairwise(cuts)], axis=0))[1]
        )
