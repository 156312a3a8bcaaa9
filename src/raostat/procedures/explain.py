"""What a departure looks like: its size, its direction and the categories behind it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raostat.calibration.trials import group_equal
from raostat.hypotheses.base import Hypothesis
from raostat.models.base import CountModel, Model
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import ConvergenceError
from raostat.runtime.parallel import serial_blas
from raostat.spaces.cells.grid import Cells
from raostat.statistics.divergences import power_divergence

MOST_DRIVERS = 5


class Driver(NamedTuple):
    """A category behind a result. The residual is its signed root deviance."""

    category: str
    observed: int
    expected: float
    residual: float


@dataclass(frozen=True, eq=False)
class Explanation:
    """Computed only when asked for, so that a screen does not pay for it."""

    model: Model
    hypothesis: Hypothesis

    @property
    def samples(self) -> Any:
        return self.hypothesis.samples

    @cached_property
    def summary(self) -> tuple[Array, Array, list[tuple[Driver, ...]]]:
        """For every sample: the effect size, where the evidence lies, and the drivers."""
        count, model = len(self.samples), self.model
        effects, evidence = np.full(count, np.nan), np.full(count, None)
        drivers: list[tuple[Driver, ...]] = [()] * count
        counted = isinstance(model, CountModel)
        # Measurements stack only at equal sizes.
        groups = [np.arange(count)] if counted else group_equal(*self.hypothesis.shapes())
        with serial_blas():
            for group in groups:
                for part in row_blocks(len(group), self.samples.batch(group[:1]).size):
                    rows = group[part]
                    if (baseline := self.hypothesis.reference_points(model, rows)) is None:
                        continue
                    batch = self.samples.batch(rows)
                    points = model.effect_estimate(batch)
                    # An effect size that cannot be found must not cost the user their p-value.
                    with suppress(ConvergenceError):
                        effects[rows] = model.effect_size(points, baseline)
                    if isinstance(model, CountModel):
                        evidence[rows], found = self._read(batch, model.probabilities(points), rows)
                        for row, own in zip(rows, found, strict=True):
                            drivers[row] = own
        return effects, evidence, drivers

    def _read(
        self, counts: Array, fitted: Array, rows: Array
    ) -> tuple[Any, list[tuple[Driver, ...]]]:
        totals, space = counts.sum(axis=1, keepdims=True), self.model.space
        expected, fitted = self.hypothesis.expected(counts, rows), totals * fitted
        if not isinstance(space, Cells):
            labels = self.samples.columns or tuple(map(str, range(counts.shape[1])))
            return self._compare(counts, expected, fitted, labels)
        # Fine cells hold too few observations each to say anything.
        evidence, drivers = [], []
        for own in zip(counts, expected, fitted, strict=True):
            groups, labels = space.coarsened(own[1])
            seen, usual, fit = (np.bincount(groups, part)[None] for part in own)
            where, found = self._compare(seen, usual, fit, labels)
            evidence.append(None if where is None else where[0])
            drivers += found
        return evidence, drivers

    def _compare(
        self, counts: Array, expected: Array, fitted: Array, labels: tuple[str, ...]
    ) -> tuple[Any, list[tuple[Driver, ...]]]:
        gained = power_divergence(counts, expected, 0)
        along = np.ones(len(counts), bool)
        if restricted := not isinstance(self.model, Simplex):
            left = power_divergence(counts, np.maximum(fitted, 1e-9), 0)
            along = (gained - left).sum(axis=1) >= _beyond_noise(left, fitted)
        shown = np.where(along[:, None], fitted, counts)
        residuals = np.sign(counts - expected) * np.sqrt(np.abs(gained))
        # Along the family, a category drives the result only if the family moves it that way.
        weights = np.where(
            along[:, None] & restricted, residuals * _root_gap(shown, expected), gained
        )
        drivers = [
            tuple(
                Driver(labels[j], int(counts[i, j]), float(expected[i, j]), float(residuals[i, j]))
                for j in top
                if weights[i, j] > 1e-9 and weights[i, j] >= weights[i, top[0]] / 10
            )
            for i, top in enumerate(np.argsort(-weights, kind="stable")[:, :MOST_DRIVERS].tolist())
        ]
        return (np.where(along, "along", "off") if restricted else None), drivers


def _root_gap(first: Array, second: Array) -> Array:
    return np.sqrt(first) - np.sqrt(second) + TINY


def _beyond_noise(deviances: Array, fitted: Array) -> Array:
    """The deviance that a fit leaves past what noise would: in all, or in the worst category."""
    # A Poisson count's deviance has mean near 1, and less where counts are rare.
    noise = np.minimum(1.15, 2 * np.sqrt(fitted)).sum(axis=1)
    overall = deviances.sum(axis=1) - noise - 2 * np.sqrt(2 * noise)
    return np.maximum(overall, deviances.max(axis=1) - 2 * np.log(deviances.shape[1]) - 2)
