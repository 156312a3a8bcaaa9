"""What a departure looks like: its size, its direction and the categories behind it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raostat.hypotheses.base import Hypothesis
from raostat.models.base import CountModel, Model, Points
from raostat.procedures.results.effects import effect_sizes
from raostat.procedures.results.misfit import Misfit, misfit_of_counts, misfit_of_observations
from raostat.runtime.arrays import TINY, Array, group_equal, normalised, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import ConvergenceError, InputError
from raostat.runtime.parallel import serial_blas
from raostat.statistics.divergences import power_divergence

MOST_DRIVERS = 5
# Normal scores of a misfit: one that is reported unasked (p = 0.001), and one that may account
# for a rejection (p = 0.02).
PLAIN, LIKELY = 3.09, 2.05
FAR = 0.2  # a distance off the model that matters, however far along it the sample lies too


class Driver(NamedTuple):
    """A category behind a result. The residual is its signed root deviance."""

    category: str
    observed: int
    expected: float
    residual: float

    @property
    def brief(self) -> str:
        return f"{self.category} {'up' if self.residual > 0 else 'down'}"

    def __str__(self) -> str:
        return f"{self.category} ({self.observed:,} seen, {self.expected:,.1f} expected)"


class Reading(NamedTuple):
    """Of each sample.

    Attributes:
        effects: The effect size and its limits, shape (count, 3).
        off_model: Whether it, or the sample that it was compared with, is far off the model.
        mostly_off: Whether more of its departure is off the model than along it.
    """

    effects: Array
    off_model: Array
    mostly_off: Array

    @classmethod
    def empty(cls, count: int) -> Reading:
        """Nothing known."""
        return cls(np.full((count, 3), np.nan), *np.zeros((2, count), bool))


class _Block(NamedTuple):
    rows: Array
    batches: list[Array]  # as in `Hypothesis.compared`
    points: list[Points]  # the samples' fits, and the baselines


@dataclass(frozen=True, eq=False)
class Explanation:
    """Computed only when asked for, so that a screen does not pay for it."""

    model: Model
    hypothesis: Hypothesis

    @property
    def samples(self) -> Any:
        return self.hypothesis.samples

    @cached_property
    def reading(self) -> Reading:
        """How large each departure is, and where it lies."""
        found = Reading.empty(len(self.samples))
        with serial_blas():
            for block in self._blocks():
                # What cannot be found must not cost the user their p-value.
                with suppress(ConvergenceError):
                    found.effects[block.rows] = self._effects(block)
                with suppress(ConvergenceError, InputError):
                    for size, (score, excess), along in self._misfits(block):
                        plain = (score > PLAIN) & (excess > np.minimum(along, size * FAR**2))
                        found.off_model[block.rows] |= plain
                        found.mostly_off[block.rows] |= (score > LIKELY) & (excess > along)
        return found

    def evidence(self, rejected: Array) -> Array:
        """Whether each departure lies "along" the model or "off" it; None if that is unknown."""
        effects, off_model, mostly_off = self.reading
        known = (~np.isnan(effects[:, 0]) | off_model) & self.model.restricted
        places = np.array([None, "along", "off"])
        return places[known * (1 + (off_model | (mostly_off & rejected)))]

    @cached_property
    def drivers(self) -> list[tuple[Driver, ...]]:
        """The categories, or the ranges of measurements, behind each result."""
        model, found = self.model, dict.fromkeys(range(len(self.samples)), ())
        if isinstance(model, CountModel):
            with serial_blas():
                for block in self._blocks():
                    found.update(zip(block.rows.tolist(), self._drivers(model, block), strict=True))  # type: ignore[arg-type]
        return list(found.values())

    def _blocks(self) -> Iterator[_Block]:
        model, hypothesis = self.model, self.hypothesis
        groups = [np.arange(len(self.samples))]
        if not isinstance(model, CountModel):  # raw observations stack only at equal sizes
            groups = group_equal(*hypothesis.shapes())
        for group in groups:
            for part in row_blocks(len(group), self.samples.batch(group[:1]).size):
                with suppress(ConvergenceError):
                    if (baseline := hypothesis.reference_points(model, group[part])) is not None:
                        batches = hypothesis.compared(group[part])
                        fits = model.effect_estimate(batches[0])
                        yield _Block(group[part], batches, [fits, baseline])

    def _sizes(self, batch: Array) -> Array:
        if isinstance(self.model, CountModel):
            return batch.sum(axis=1).astype(float)
        return np.full(len(batch), float(batch.shape[1]))

    def _effects(self, block: _Block) -> Array:
        sizes = list(map(self._sizes, block.batches))
        dim = self.model.degrees_of_freedom(block.batches[0][0]) - self.hypothesis.n_fitted
        if isinstance(self.model, CountModel):
            unvaried = [np.count_nonzero(own, axis=1) == 1 for own in block.batches]
        else:
            unvaried = [~np.ptp(own, axis=1).reshape(len(own), -1).any(1) for own in block.batches]
        return effect_sizes(self.model, block.points[0], block.points[1], sizes, dim, unvaried)

    def _misfits(self, block: _Block) -> Iterator[tuple[Array, Misfit, Array]]:
        """For each sample compared: its size, its misfit, and its departure along the model."""
        model: Any = self.model
        if not model.restricted:
            return
        for batch, fits in zip(block.batches, block.points, strict=False):
            sizes = self._sizes(batch)
            if not isinstance(model, CountModel):
                # Values that a distant null has filled in are of no member's shape.
                if (recorded := getattr(self.hypothesis, "recorded", None)) is not None:
                    batch = recorded.batch(block.rows)
                # Only a misfit that is far counts, as the test cannot have been moved by it.
                yield sizes, misfit_of_observations(model, batch, fits), np.full(len(batch), np.inf)
                continue
            fitted = model.probabilities(fits)
            spread = self.hypothesis.overdispersion(block.rows, None)
            usual = normalised(self.hypothesis.expected(block.batches[0], block.rows))
            along = sizes * (4 * (np.sqrt(fitted) - np.sqrt(usual)) ** 2 / spread).sum(axis=1)
            yield sizes, misfit_of_counts(model, batch, fitted, spread), along

    def _drivers(self, model: CountModel, block: _Block) -> list[tuple[Driver, ...]]:
        rows, counts, hypothesis = block.rows, block.batches[0], self.hypothesis
        expected, fitted, drivers = hypothesis.expected(counts, rows), counts, []
        if model.space.ordered:
            for row, *own in zip(rows, counts, expected, strict=True):
                ranges, labels = model.space.ranges(*own)
                seen, usual = (np.array(own) @ ranges.T)[:, None]
                spread = hypothesis.overdispersion(np.array([row]), ranges)
                drivers += _ranked(seen, usual, seen, spread, labels)
            return drivers
        if model.restricted:
            off = self.reading.off_model[rows] | self.reading.mostly_off[rows]
            fitted = counts.sum(axis=1, keepdims=True) * model.probabilities(block.points[0])
            fitted = np.where(off[:, None], counts, fitted)
        labels = self.samples.columns or tuple(map(str, range(counts.shape[1])))
        return _ranked(counts, expected, fitted, hypothesis.overdispersion(rows, None), labels)


def _ranked(
    counts: Array, expected: Array, fitted: Array, spread: Any, labels: tuple[str, ...]
) -> list[tuple[Driver, ...]]:
    residuals = _residuals(counts, expected, spread)
    # Along the family, a category drives the result only if the family moves it that way.
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(residuals * _residuals(fitted * (expected > 0), expected, spread))
    weights = np.where(np.isinf(residuals), np.inf, weights)
    top = np.argsort(-weights, kind="stable")[:, :MOST_DRIVERS]
    best, *columns = (
        np.take_along_axis(own, top, axis=1) for own in (weights, counts, expected, residuals)
    )
    kept = ((best > 1e-9) & (best >= best[:, :1] / 10)).sum(axis=1)
    return [
        tuple(Driver(labels[j], round(x), e, r) for j, x, e, r in zip(*own, strict=True))[:count]
        for count, *own in zip(kept, *(part.tolist() for part in (top, *columns)), strict=True)
    ]


def _residuals(counts: Array, expected: Array, spread: Any) -> Array:
    deviances = np.abs(power_divergence(counts, expected, 0)) / np.maximum(spread, TINY)
    return np.sign(counts - expected) * np.sqrt(deviances)
