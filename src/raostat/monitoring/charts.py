"""From batches to evidence: against a known null, or against controls that vary."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from raostat.laws.counts import Multinomial
from raostat.learning.alternatives import NONCENTRALITY
from raostat.monitoring.ladder import RUNGS, STEPS, STREAMS, Ladder
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.seeds import stream
from raostat.spaces.base import Alternatives

CLIP = 4.0  # standard deviations: the controls cannot say how rare anything further out is
ONE_COUNT = 2.5  # the most that a single observation may move a coordinate
MOST_AUTOCORRELATION = 0.9
FOLDS = 5


class Aim(NamedTuple):
    """How often a false alarm may come: one of ``run_length`` and ``alpha`` is 0."""

    run_length: float
    alpha: float
    seed: int

    @property
    def threshold(self) -> float:
        return self.run_length or 1 / self.alpha

    @property
    def steps(self) -> int:
        """The run length that is simulated, and from which longer ones are extrapolated."""
        return min(round(self.run_length or STEPS), STEPS)

    def hazards(self, clock: int, count: int) -> Array:
        """The chance of a false alarm that each of the next batches may spend."""
        if self.run_length:
            return np.full(count, 1 / self.run_length)
        # These sum to alpha, and fall about as slowly as anything can that has a sum.
        return -self.alpha * np.diff(np.log(2) / np.log(clock + 2.0 + np.arange(count + 1)))


@dataclass(eq=False)
class NullChart:
    """Multinomial counts, whose likelihood ratios are exact.

    Attributes:
        means: Shape (1, k): the null.
        overshoots: By class of batch size, how far past the threshold the evidence lands at an
            alarm. That lengthens the run by the same factor, so the inflow is raised by it.
    """

    ladder: Ladder
    means: Array
    overshoots: dict[str, float] = field(default_factory=dict)

    @property
    def variances(self) -> Array:
        return self.means[0] * (1 - self.means[0])

    def reset(self) -> None:
        self.ladder.reset()

    def advance(
        self, rows: Array, sizes: Array, strata: Array, clock: int, aim: Aim
    ) -> tuple[Array, Array]:
        """Each batch's evidence, and the likeliest start of a change."""
        inflows = aim.threshold * aim.hazards(clock, len(rows))
        if aim.run_length:  # with alpha, Ville's inequality needs no simulation
            # Rounded down, since smaller batches overshoot less.
            classes = np.where(sizes < 4, 2 ** (sizes > 1), 4 ** (np.log2(sizes) // 2).astype(int))
            for size in np.unique(classes).tolist():
                inflows[classes == size] *= self._overshoot(size, aim)
        found = [
            self.ladder.advance(rows[at], sizes[at], inflows[at], clock + at.start, aim.threshold)
            for at in row_blocks(len(rows), rows.shape[1] + len(RUNGS))
        ]
        evidence, since = map(np.concatenate, zip(*found, strict=True))
        return evidence, since

    def _overshoot(self, size: int, aim: Aim) -> float:
        if str(size) not in self.overshoots:
            law, rng = Multinomial(self.means[0], size), stream(aim.seed, size)
            maxima = self.ladder.maxima((law.draw(aim.steps, rng) for _ in range(STREAMS)), size)
            self.overshoots[str(size)] = max(float(aim.steps / np.exp(_level(maxima))), 1.0)
        return self.overshoots[str(size)]


@dataclass(eq=False)
class ControlChart:
    """Any features of batches, made into independent standard normal vectors as far as can be.

    A batch's departure from its stratum's mean is scaled for its size, freed of what the batch
    before predicts, whitened and clipped. The mean goes on learning from the stream, which makes
    recursive residuals (Hawkins's self-starting chart), so that its error cannot add up. What is
    still not normal is left to a threshold from resampled controls.

    Attributes:
        means: Shape (strata, k): of one observation.
        variances: Shape (k,): of a typical control's totals, per observation.
        basis: Shape (k, d), from those to the features; empty if they are the features.
        between: Each feature's variance between batches.
        within: And between the observations of a batch.
        sizes: Smaller batches than the first are pooled; none counts for more than the second.
        memory: Each feature's autocorrelation.
        scales: The spread of its innovations.
        axes: The principal axes of the scaled innovations.
        gains: By how much whitening changes each axis; and last, the factor for them all.
        reach: The longest whitened control.
        origin: Shape (strata, d + 1): the total of the whitened controls, and their number.
        level: The log threshold at the simulated run length.
        slope: Its rise with the log run length, which is 1 if the features are normal.
        learnt: `origin` with the stream since the last alarm.
        previous: The last scaled departure, if there was one.
        pending: The pooled departures, their size, their hazard and their number.
        latest: The evidence and the start, as they stand while batches are pooled.
    """

    ladder: Ladder
    means: Array
    variances: Array
    basis: Array
    between: Array
    within: Array
    sizes: Array
    memory: Array
    scales: Array
    axes: Array
    gains: Array
    reach: float = np.inf
    origin: Array = field(default_factory=lambda: np.empty(0))
    level: float = 0.0
    slope: float = 1.0
    learnt: Array = field(default_factory=lambda: np.empty(0))
    previous: Array = field(default_factory=lambda: np.empty(0))
    pending: Array = field(default_factory=lambda: np.empty(0))
    latest: Array = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def of(
        cls,
        rows: Array,
        sizes: Array,
        strata: Array,
        basis: Array,
        within: Array,
        shifts: Alternatives,
        aim: Aim,
    ) -> ControlChart:
        """From the controls' totals, in time order, and the likely shifts of their mean."""
        members, typical = np.eye(strata.max() + 1)[strata], np.median(sizes)
        weights = members * np.minimum(sizes, typical)[:, None]
        means = weights.T @ (rows / sizes[:, None]) / weights.sum(axis=0)[:, None]
        counts = members.sum(axis=0)
        gaps = (rows / sizes[:, None] - means[strata]) * np.sqrt(counts / (counts - 1))[
            strata, None
        ]
        variances = (sizes[:, None] * gaps**2).mean(axis=0)
        gaps, tilts = (own @ basis if len(basis) else own for own in (gaps, shifts.tilts))
        between = (gaps**2 - within / sizes[:, None]).mean(axis=0).clip(0)
        scaled = gaps / np.sqrt(between + within / sizes[:, None])
        memory, errors = _autocorrelations(scaled)
        innovations = scaled[1:] - memory * scaled[:-1]
        unit = np.sqrt(between + within / typical)
        scales = np.maximum(np.sqrt((innovations**2).mean(axis=0)), 1 / typical / unit / ONE_COUNT)
        innovations = (innovations / scales).clip(-CLIP, CLIP)
        # Whitening flatters the rows that it was fitted to, so each fold is whitened by the rest.
        held = np.vstack(
            [
                _whitened(innovations[fold], *_whitening(np.delete(innovations, fold, axis=0)))
                for fold in np.array_split(np.arange(len(innovations)), FOLDS)
            ]
        )
        axes, gains = _whitening(innovations)
        gains[-1] = np.sqrt((innovations**2).sum() / max((held**2).sum(), TINY)) or 1
        held *= gains[-1]
        tilts = _whitened(tilts * (1 - memory) / unit / scales, axes, gains)
        tilts *= np.sqrt(NONCENTRALITY / RUNGS[0] / ((tilts**2).sum(axis=1, keepdims=True) + TINY))
        ladder = Ladder.of(np.empty(0), [Alternatives(tilts, shifts.weights)])
        bounds = np.array([np.quantile(sizes, 0.05) / 2, sizes.max()])
        chart = cls(
            ladder, means, variances, basis, between, within, bounds, memory, scales, axes, gains
        )
        chart.reach = max(float(np.linalg.norm(held, axis=1).max()), CLIP)
        fitted = np.column_stack([chart._whiten(innovations), np.ones(len(innovations))])
        chart.origin = members[1:].T @ fitted
        streams = _resampled(held, scaled, errors, aim.steps, stream(aim.seed, 0))
        maxima = ladder.maxima(streams, 1)
        chart.level, chart.slope = _tail(maxima, aim)
        chart.reset()
        return chart

    def reset(self) -> None:
        self.ladder.reset()
        self.learnt, self.previous, self.latest = self.origin.copy(), np.empty(0), np.zeros(2)
        self.pending = np.zeros(self.means.shape[1] + 3)

    def advance(
        self, rows: Array, sizes: Array, strata: Array, clock: int, aim: Aim
    ) -> tuple[Array, Array]:
        """Each batch's evidence, and the likeliest start of a change."""
        found = np.empty((len(rows), 2))
        for row, hazard in enumerate(aim.hazards(clock, len(rows))):
            self.pending += np.append(
                rows[row] - sizes[row] * self.means[strata[row]], [sizes[row], hazard, 1]
            )
            size, hazard, pooled = self.pending[-3:]
            if size >= self.sizes[0]:
                residual = self._residual(self.pending[:-3] / size, size, strata[row])
                inflow = (
                    aim.threshold
                    * (aim.steps * min(hazard, 0.5)) ** self.slope
                    / np.exp(self.level)
                )
                start = clock + row + 1 - int(pooled)
                step = self.ladder.advance(
                    residual[None], np.ones(1), np.array([inflow]), start, aim.threshold
                )
                self.latest, self.pending[:] = np.concatenate(step), 0
            found[row] = self.latest
            if self.latest[0] >= aim.threshold:
                self.learnt, self.latest = self.origin.copy(), np.array([0.0, clock + row + 1])
        return found[:, 0], found[:, 1].astype(np.int64)

    def _residual(self, gap: Array, size: float, stratum: int) -> Array:
        gap = gap @ self.basis if len(self.basis) else gap
        scaled = gap / np.sqrt(self.between + self.within / min(size, self.sizes[1]))
        if len(self.previous):
            innovation = scaled - self.memory * self.previous
        else:
            innovation = scaled * np.sqrt(1 - self.memory**2)
        # An outlier predicts no more than an extreme control would.
        limits = CLIP * self.scales / (1 - self.memory)
        self.previous = scaled.clip(-limits, limits)
        whitened, learnt = (
            self._whiten((innovation / self.scales).clip(-CLIP, CLIP)),
            self.learnt[stratum],
        )
        residual = (whitened - learnt[:-1] / learnt[-1]) * np.sqrt(learnt[-1] / (learnt[-1] + 1))
        learnt += np.append(whitened, 1)
        return residual

    def _whiten(self, innovations: Array) -> Array:
        whitened = _whitened(innovations, self.axes, self.gains)
        return whitened / np.maximum(
            np.linalg.norm(whitened, axis=-1, keepdims=True) / self.reach, 1
        )


def _lag_one(series: Array) -> Array:
    return (series[1:] * series[:-1]).sum(axis=0) / ((series**2).sum(axis=0) + TINY)


def _autocorrelations(scaled: Array) -> tuple[Array, Array]:
    """Each feature's, by empirical Bayes; and the standard error of its log long-run spread."""
    count, found = len(scaled), _lag_one(scaled)
    found += (1 + 3 * found) / count  # Kendall's correction
    varying = found[np.ptp(scaled, axis=0) > 0] if np.ptp(scaled, axis=0).any() else np.zeros(1)
    mean = varying.mean()
    noise = max(1 - mean**2, 0.1) / count
    kept = 1 - noise / max(varying.var(), noise)
    found = (mean + kept * (found - mean)).clip(0, MOST_AUTOCORRELATION)
    error = noise * max(kept, 1 / max(len(varying) - 1, 1)) / (1 - found) ** 2
    return found, np.sqrt(error + 0.5 / count)


def _whitening(rows: Array) -> tuple[Array, Array]:
    """Axes and gains. Axes that few rows cannot tell from noise are all scaled alike."""
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    ratio = rows.shape[1] / len(rows)
    floor = (1 + np.sqrt(ratio)) ** 2 * ratio / (1 + ratio)  # rises to Marchenko and Pastur's edge
    kept = lengths**2 > floor * len(rows)
    return axes[kept], np.append(np.sqrt(floor * len(rows)) / lengths[kept] - 1, 1)


def _whitened(rows: Array, axes: Array, gains: Array) -> Array:
    return gains[-1] * (rows + (rows @ axes.T * gains[:-1]) @ axes)


def _resampled(
    held: Array, scaled: Array, errors: Array, steps: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Streams of the controls, in blocks if they are autocorrelated, each with its own errors."""
    leading = np.linalg.svd(scaled, full_matrices=False)[0][:, :3]
    block = 1 + int(16 * max(_lag_one(leading).max() - len(held) ** -0.5, 0))
    held, times = held - held.mean(axis=0), np.arange(steps)
    for _ in range(STREAMS):
        places = rng.integers(len(held), size=steps)[times // block] + times % block
        yield held[places % len(held)] * np.exp(errors * rng.standard_normal(len(errors)))


def _level(maxima: Array) -> float:
    """The log threshold whose mean run length is that of the streams with these maxima."""
    return float(np.quantile(maxima, np.exp(-1)))


def _tail(maxima: Array, aim: Aim) -> tuple[float, float]:
    """That threshold and its slope, from the line through two quantiles of a Gumbel law."""
    rare = 0.1
    slope = (np.quantile(maxima, np.exp(-rare)) - _level(maxima)) / -np.log(rare)
    return _level(maxima), max(float(slope), 1.0)
