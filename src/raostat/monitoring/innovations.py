"""From the departures of batches to vectors that are as nearly independent and standard as can be.

A departure is scaled for its batch's size, freed of what the two batches before it predict,
clipped and whitened.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.runtime.arrays import TINY, Array

CLIP = 4.0  # standard deviations: the controls cannot say how rare anything further out is
ONE_COUNT = 2.5  # the most that a single observation may move a feature, in those units
MOST_AUTOCORRELATION = 0.9
FILTER_FOLDS = 10
# Of a log spread. Past this the autocorrelation is strong, and held-out blocks show the error.
MOST_ERROR = 0.25
# A mean over some seven batches takes over where the filter's two lags end. The delay is about the
# time that a change of one standard deviation takes to raise an alarm.
FADING, DRIFT_DELAY = 0.75, 32
FARTHEST = 10  # the controls that show how the tail of their distances falls


@dataclass(frozen=True, eq=False)
class Filter:
    """Fitted to controls.

    Attributes:
        between: Each feature's variance between batches.
        within: And between the observations of a batch.
        memory: Shape (2, d): its autoregression on the last batch but one, and on the last.
        scales: The spread of its innovations.
        axes: The principal axes of the scaled innovations.
        gains: By how much whitening changes each axis.
        factor: Restores the innovations' mean square.
        reach: The greatest length of a result.
        distances: Of the controls, each held out, in rising order.
    """

    between: Array
    within: Array
    memory: Array
    scales: Array
    axes: Array
    gains: Array
    factor: float = 1.0
    reach: float = np.inf
    distances: Any = None

    @classmethod
    def fit(cls, gaps: Array, sizes: Array, within: Array, weights: Array) -> tuple[Filter, Array]:
        """The filter of gaps in time order, and each one's result when it is held out.

        ``weights`` are those of the rows in their strata's means, shape (strata, rows).
        """
        held, whole = np.empty_like(gaps), cls._of(gaps, sizes, within)
        distances = np.empty(len(gaps))
        for fold in np.array_split(np.arange(len(gaps)), FILTER_FOLDS):
            rest = cls._of(np.delete(gaps, fold, axis=0), np.delete(sizes, fold), within)
            span = slice(max(fold[0] - 2, 0), fold[-1] + 1)
            held[fold] = rest.series(gaps[span], sizes[span])[-len(fold) :]
            # A category that only one control has would otherwise vary in the rest, by its mean.
            others = np.delete(weights, fold, axis=1)
            means = others @ np.delete(gaps, fold, axis=0) / (others.sum(axis=1)[:, None] + TINY)
            moved = gaps - means[weights.argmax(axis=0)]
            rest = cls._of(np.delete(moved, fold, axis=0), np.delete(sizes, fold), within)
            distances[fold] = rest._distances(moved[fold], sizes[fold])
        plain = replace(whole, gains=0 * whole.gains).series(gaps, sizes)
        factor = float(np.linalg.norm(plain) / (np.linalg.norm(held) + TINY)) or 1.0
        reach = max(factor * float(np.linalg.norm(held, axis=1).max()), CLIP)
        return replace(
            whole, factor=factor, reach=reach, distances=np.sort(distances)
        ), factor * held

    @classmethod
    def _of(cls, gaps: Array, sizes: Array, within: Array) -> Filter:
        between, typical = (
            (gaps**2 - within / sizes[:, None]).mean(axis=0).clip(0),
            np.median(sizes),
        )
        scaled = gaps / np.sqrt(between + within / sizes[:, None])
        memory = _autoregression(scaled)[0]
        past = np.vstack([0 * memory, scaled])
        innovations = scaled - memory[0] * past[:-2] - memory[1] * past[1:-1]
        least = 1 / typical / np.sqrt(between + within / typical) / ONE_COUNT
        scales = np.maximum(np.sqrt((innovations**2).mean(axis=0)), least)
        _, lengths, axes = np.linalg.svd(_drawn_in(innovations / scales), False)
        # Axes that so few rows cannot tell from noise are left alone. In many dimensions this
        # floor comes to Marchenko and Pastur's edge.
        ratio = gaps.shape[1] / len(gaps)
        floor = (1 + np.sqrt(ratio)) * np.sqrt(len(gaps) * ratio / (1 + ratio))
        kept = lengths > floor
        return cls(between, within, memory, scales, axes[kept], floor / lengths[kept] - 1)

    def scaled(self, gaps: Array, sizes: Array) -> Array:
        """Departures of shape (count, d), each with about the same variance."""
        return gaps / np.sqrt(self.between + self.within / sizes[:, None])

    def series(self, gaps: Array, sizes: Array, previous: Array | None = None) -> Array:
        """Of consecutive batches. ``previous`` holds the two before them, and is moved on."""
        previous = np.zeros_like(self.memory) if previous is None else previous
        found = self.scaled(gaps, sizes)
        for row in found:
            predicted = (self.memory * previous).sum(axis=0)
            row[:] = _drawn_in((row - predicted) / self.scales)
            # What was cut off a lasting jump comes back in the next innovations (Martin's filter).
            previous[:] = previous[1].copy(), predicted + row * self.scales
        found = self.whitened(found)
        return found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True) / self.reach, 1)

    def rarity(self, gap: Array, size: Array) -> float:
        """The chance of a batch so far out; 1 unless it is far past the controls.

        The excess over their median distance is given a Pareto tail, whose index is integrated
        out. That is exact for heavy tails, and too large for light ones.
        """
        count, middle = len(self.distances), self.distances[len(self.distances) // 2]
        excess = self._distances(gap, size)[0] - middle
        if excess < max(2 * CLIP, self.distances[-1] - middle):
            return 1.0
        used = min(FARTHEST, count // 4)
        logs = np.log1p(self.distances[-used - 1 :] - middle)
        spread = max((logs - logs[0]).sum(), used / 5)  # about a normal tail's
        return (used + 1) / (count + 1) * (1 + (np.log1p(excess) - logs[0]) / spread) ** -used

    def _distances(self, gaps: Array, sizes: Array) -> Array:
        return np.linalg.norm(self.scaled(gaps, sizes) / self.scales, axis=1)

    def whitened(self, rows: Array) -> Array:
        """Scaled innovations, with their correlations removed."""
        return self.factor * (rows + (rows @ self.axes.T * self.gains) @ self.axes)

    def shifts(self, gaps: Array, size: float) -> Array:
        """The directions in which lasting departures move the results."""
        moved = self.scaled(gaps, np.array([size])) * (1 - self.memory.sum(axis=0))
        moved = self.whitened(moved / self.scales)
        return moved / (np.linalg.norm(moved, axis=1, keepdims=True) + TINY)


@dataclass(eq=False)
class Drift:
    """The autocorrelation that a `Filter` leaves, learnt from the stream and taken out.

    Few controls understate a slow drift, and any that is left makes the evidence grow without
    bound. So each residual is regressed on a fading mean of those before it, with one slope for
    all features. The last `DRIFT_DELAY` batches do not count, or a change would pass for a drift.

    Attributes:
        prior: The regression's sums of products and of squares, as the controls suggest them.
        sums: Shape (delay, 2): those with the stream, up to each of the last batches.
        recent: The fading mean.
    """

    prior: Array
    sums: Array
    recent: Array

    @classmethod
    def of(cls, memory: Array, count: int) -> Drift:
        """After ``count`` controls, which gave this `Filter.memory`."""
        persistence, width = memory.sum(axis=0).mean(), memory.shape[1]
        # Their own mean hid one part of their drift, in as many as they are independent batches.
        slope = (1 + persistence) / (1 - persistence) / count
        prior = np.array([slope, 1]) * count * width * (1 - FADING) / (1 + FADING)
        return cls(prior, np.tile(prior, (DRIFT_DELAY, 1)), np.zeros(width))

    def reset(self) -> None:
        """Forget the stream."""
        self.sums[:], self.recent[:] = self.prior, 0

    def removed(self, residual: Array) -> Array:
        """From the next residual, of shape (d,)."""
        recent, (product, square) = self.recent, self.sums[0]
        latest = self.sums[-1] + (residual @ recent, recent @ recent)
        self.sums[:-1], self.sums[-1] = self.sums[1:], latest
        self.recent = FADING * recent + (1 - FADING) * residual
        return residual - min(max(product / square, 0), MOST_AUTOCORRELATION) * recent


def resampled(held: Array, scaled: Array, steps: int, rng: np.random.Generator) -> Iterator[Array]:
    """Bootstrap streams of held-out controls, each with errors such as the filter's own.

    They are drawn in blocks if the leading components are autocorrelated. A control that is drawn
    twice stands for the coincidences that so few cannot show, and errs on the safe side.
    """
    count, leading = len(held), np.linalg.svd(scaled, full_matrices=False)[0][:, :3]
    block = 1 + int(24 * max(_correlation(leading, 1).max() - 2 * count**-0.5, 0))
    block, (shared, own) = min(block, count // 2), _autoregression(scaled)[1:]
    held, times = held - held.mean(axis=0), np.arange(steps)
    while True:
        places = rng.integers(count, size=steps)[times // block] + times % block
        # The few streams whose spread is most understated raise most of the false alarms.
        errors = shared * (0.7 + rng.standard_normal()) + own * rng.standard_normal(len(own))
        yield held[places % count] * np.exp(errors)


def _drawn_in(rows: Array) -> Array:
    """Each row, shortened until it is within `CLIP`, so that its direction is kept."""
    return rows * (CLIP / np.abs(rows).max(axis=-1, keepdims=True, initial=CLIP))


def _correlation(series: Array, lag: int) -> Array:
    return (series[lag:] * series[:-lag]).sum(axis=0) / ((series**2).sum(axis=0) + TINY)


def _autoregression(scaled: Array) -> tuple[Array, Array, Array]:
    """`Filter.memory`, by empirical Bayes; and two standard errors of the log long-run spread:
    the one that the features share, and each one's own."""
    count, varying = len(scaled), np.ptp(scaled, axis=0) > 0
    varying |= not varying.any()
    one, two = (_correlation(scaled, lag) for lag in (1, 2))
    one, two = (own + (1 + 3 * one) / count for own in (one, two))  # Kendall's correction
    mean = one[varying].mean().clip(0, MOST_AUTOCORRELATION)
    noise = (1 - mean**2) / count
    kept = 1 - noise / max(one[varying].var(), noise)
    first = (mean + kept * (one - mean)).clip(0, MOST_AUTOCORRELATION)
    # Counting noise on top of a slow drift shows as a partial autocorrelation at the second lag.
    second = np.clip((two - one**2)[varying].mean() / (1 - mean**2), 0, first / 2)
    memory = np.array([second, first * (1 - second)])
    units = scaled[:, varying] / (np.linalg.norm(scaled[:, varying], axis=0) + TINY)
    overlap = (np.linalg.svd(units, compute_uv=False) ** 4).sum() / varying.sum() ** 2
    error = np.sqrt(noise) / (1 - first) * np.sqrt(1 + 2 * first)
    shared, own = np.sqrt([[overlap], [kept]]) * error
    return memory, shared.clip(max=MOST_ERROR), own.clip(max=MOST_ERROR / 2)
