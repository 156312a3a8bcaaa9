"""From batches to evidence: against a known null, or against controls that vary."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from raostat.laws.counts import Multinomial
from raostat.learning.alternatives import NONCENTRALITY
from raostat.monitoring.innovations import Drift, Filter, resampled
from raostat.monitoring.ladder import RUNGS, STEPS, Ladder
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.seeds import stream
from raostat.spaces.base import Alternatives

# Controls that led to one false alarm lead to more, which first passages do not show.
REPEAT_MARGIN = 1.5
# A slope is a long-run variance that the filter left. More than this comes from a change among
# the controls themselves, which is no guide to rarer events.
STEEPEST = 3.0
# The bootstrap knows only steady hazards, so with controls `alpha` forgoes its steep first ones.
SKIPPED = 32
CLASSES = np.append([1, 2], 4 ** np.arange(1, 31))  # of batch sizes, each with its own overshoot
ALONE = 0.25  # the share of false alarms that may come from one batch by itself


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


class Features(NamedTuple):
    """What a `ControlChart` watches."""

    basis: Array
    within: Array  # the variance of each between the observations of a batch
    shifts: Alternatives  # the likely changes in the mean of an observation's totals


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
        inflows = aim.threshold * aim.hazards(clock, len(rows)) * (sizes > 0)
        if aim.run_length:  # with alpha, Ville's inequality needs no simulation
            # Rounded down, since smaller batches overshoot less.
            classes = CLASSES[CLASSES.searchsorted(sizes.clip(1), "right") - 1]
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
            maxima = self.ladder.maxima(
                (law.draw(aim.steps, rng) for _ in range(self.ladder.streams)), size
            )
            self.overshoots[str(size)] = max(float(aim.steps / np.exp(_level(maxima))), 1.0)
        return self.overshoots[str(size)]


@dataclass(eq=False)
class ControlChart:
    """Any features of batches that vary, which a `Filter` makes nearly standard normal.

    Their mean goes on learning from the stream, which makes recursive residuals (Hawkins's
    self-starting chart), so that its error cannot add up. What is still not normal is left to a
    threshold from resampled controls.

    Attributes:
        means: Shape (strata, k): of one observation.
        variances: Shape (k,): of a typical control's totals, per observation.
        basis: Shape (k, d), from those to the features; empty if they are the features.
        sizes: Smaller batches than the first are pooled; none counts for more than the second.
        origin: Shape (strata, d + 1): the total of the filtered controls, and their number.
        level: The log threshold at the simulated run length.
        slope: Its rise with the log run length, which is 1 if the features are normal.
        drift: None in a file of format 1.
        learnt: `origin` with the stream since the last alarm.
        previous: The last two scaled departures.
        pending: The pooled departures, their size and their number. They count as one batch.
        latest: The evidence and the start, which stand while batches are pooled.
    """

    ladder: Ladder
    filter: Filter
    means: Array
    variances: Array
    basis: Array
    sizes: Array
    origin: Array
    level: float
    slope: float
    drift: Drift | None = None
    learnt: Any = None
    previous: Any = None
    pending: Any = None
    latest: Any = None

    @classmethod
    def of(
        cls, rows: Array, sizes: Array, strata: Array, features: Features, aim: Aim
    ) -> ControlChart:
        """From the controls' totals, in time order."""
        basis, within, shifts = features
        members, typical = np.eye(strata.max() + 1)[strata], np.median(sizes)
        shares, weights = rows / sizes[:, None], members.T * np.minimum(sizes, typical)
        means, counts = normalised(weights) @ shares, members.sum(axis=0)[strata, None]
        gaps = (shares - means[strata]) * np.sqrt(counts / (counts - 1))
        variances = (sizes[:, None] * gaps**2).mean(axis=0)
        gaps, tilts = (own @ basis if len(basis) else own for own in (gaps, shifts.tilts))
        fitted, held = Filter.fit(gaps, sizes, within, weights)
        tilts = fitted.shifts(tilts, typical) * np.sqrt(NONCENTRALITY / RUNGS[0])
        ladder = Ladder.of(np.empty(0), [Alternatives(tilts, shifts.weights)])
        origin = members.T @ np.column_stack([fitted.series(gaps, sizes), np.ones(len(gaps))])
        streams = resampled(held, fitted.scaled(gaps, sizes), aim.steps, stream(aim.seed, 0))
        level, slope = _tail(ladder.maxima(islice(streams, ladder.streams), 1))
        bounds = np.array([np.quantile(sizes, 0.05) / 2, sizes.max()])
        drift = Drift.of(fitted.memory, len(gaps))
        return cls(ladder, fitted, means, variances, basis, bounds, origin, level, slope, drift)

    def reset(self) -> None:
        self.ladder.reset()
        self._unlearn()
        self.previous = np.zeros_like(self.filter.memory)
        self.pending, self.latest = np.zeros(self.means.shape[1] + 2), np.zeros(2)

    def advance(
        self, rows: Array, sizes: Array, strata: Array, clock: int, aim: Aim
    ) -> tuple[Array, Array]:
        """Each batch's evidence, and the likeliest start of a change."""
        found = np.empty((len(rows), 2))
        for row, hazard in enumerate(aim.hazards(clock + SKIPPED, len(rows))):
            gap = rows[row] - sizes[row] * self.means[strata[row]]
            self.pending += np.append(gap, [sizes[row], 1])
            if self.pending[-2] >= self.sizes[0]:
                self._step(self.learnt[strata[row]], clock + row + 1, hazard, aim)
            found[row] = self.latest
            if self.latest[0] >= aim.threshold:
                self._unlearn()
                self.latest = np.array([0.0, clock + row + 1])
        return found[:, 0], found[:, 1].astype(np.int64)

    def _unlearn(self) -> None:
        self.learnt = self.origin.copy()
        if self.drift:
            self.drift.reset()

    def _step(self, learnt: Array, count: int, hazard: float, aim: Aim) -> None:
        """Take in what is pending, which ends a stream of ``count``."""
        gap, (size, pooled) = self.pending[None, :-2], self.pending[-2:, None]
        gap = (gap @ self.basis if len(self.basis) else gap) / size
        size, start = np.minimum(size, self.sizes[1]), count - int(pooled[0])
        result = self.filter.series(gap, size, self.previous)
        residual = (result - learnt[:-1] / learnt[-1]) * np.sqrt(learnt[-1] / (learnt[-1] + 1))
        learnt += np.append(result, 1)
        residual = self.drift.removed(residual[0])[None] if self.drift else residual
        inflow = aim.threshold * (aim.steps * np.array([hazard])) ** self.slope / np.exp(self.level)
        step = self.ladder.advance(residual, np.ones(1), inflow, start, aim.threshold)
        self.latest, self.pending[:] = np.concatenate(step), 0
        # The sums take a clipped batch, so one that is grossly unlike the controls is judged alone.
        alone = aim.threshold * ALONE * hazard / self.filter.rarity(gap, size)
        if alone >= aim.threshold > self.latest[0]:
            self.latest = np.array([alone, start])
            self.ladder.reset()


def _level(maxima: Array) -> float:
    """The log threshold whose mean run length is that of the streams with these maxima."""
    return float(np.quantile(maxima, np.exp(-1)))


def _tail(maxima: Array) -> tuple[float, float]:
    """That threshold, and the scale of the maxima's Gumbel law, by probability-weighted moments."""
    ranks = np.linspace(-1, 1, len(maxima))
    level = _level(maxima) + float(np.log(REPEAT_MARGIN))
    return level, float(np.clip((np.sort(maxima) * ranks).mean() / np.log(2), 1, STEEPEST))
