"""Departures measured within the model: from each sample's fit to its baseline."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from raostat.models.base import Points
from raostat.procedures.results.effects import effect_sizes
from raostat.procedures.results.explain import Driver, Explanation, Reading, ranked_drivers
from raostat.procedures.results.misfit import Misfit, misfit_of_counts, misfit_of_observations
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import ConvergenceError, InputError
from raostat.runtime.parallel import serial_blas

# Normal scores of a misfit: one that is reported unasked (p = 0.001), and one that may account
# for a rejection (p = 0.02).
PLAIN_SCORE, LIKELY_SCORE = 3.09, 2.05
FAR_OFF = 0.2  # a distance off the model that matters, however far along it the sample lies too


class _Block(NamedTuple):
    rows: Array
    batches: list[Array]  # as in `Hypothesis.compared`
    points: list[Points]  # the samples' fits, and the baselines


class _WithinModel(Explanation, ABC):
    @cached_property
    def reading(self) -> Reading:
        found, model = Reading.empty(len(self.samples)), self.model
        with serial_blas():
            for block in self._blocks():
                rows, batches, points = block
                sizes, unvaried = zip(*map(self._sizes, batches), strict=True)
                dim = model.degrees_of_freedom(batches[0][0]) - self.hypothesis.n_fitted
                # What cannot be found must not cost the user their p-value.
                with suppress(ConvergenceError):
                    found.effects[rows] = effect_sizes(model, points, sizes, dim, unvaried)
                with suppress(ConvergenceError, InputError):
                    for side, size in enumerate(sizes if model.restricted else ()):
                        (score, excess), along = self._misfit(block, side)
                        far = excess > np.minimum(along, size * FAR_OFF**2)
                        found.off_model[rows] |= (score > PLAIN_SCORE) & far
                        found.mostly_off[rows] |= (score > LIKELY_SCORE) & (excess > along)
        return found

    def _blocks(self) -> Iterator[_Block]:
        for rows in self.hypothesis.blocks():
            with suppress(ConvergenceError):
                baseline = self.hypothesis.reference_points(self.model, rows)
                batches = self.hypothesis.compared(rows)
                yield _Block(rows, batches, [self.model.effect_estimate(batches[0]), baseline])

    @abstractmethod
    def _sizes(self, batch: Array) -> tuple[Array, Array]:
        """Each sample's number of observations, and whether they are all the same."""

    @abstractmethod
    def _misfit(self, block: _Block, side: int) -> tuple[Misfit, Array | float]:
        """Of one of the samples compared: its misfit, and its departure along the model."""


class OfObservations(_WithinModel):
    """Raw observations within a family, which have no drivers."""

    def _sizes(self, batch: Array) -> tuple[Array, Array]:
        varied = np.ptp(batch, axis=1).reshape(len(batch), -1).any(axis=1)
        return np.full(len(batch), float(batch.shape[1])), ~varied

    def _misfit(self, block: _Block, side: int) -> tuple[Misfit, float]:
        # Values that a distant null has filled in are of no member's shape.
        recorded = self.hypothesis.recorded
        batch = block.batches[side] if recorded is None else recorded.batch(block.rows)
        # Only a misfit that is far counts, as the test cannot have been moved by it.
        return misfit_of_observations(self.model, batch, block.points[side]), np.inf


class OfCounts(_WithinModel):
    """Counts, whose drivers are categories."""

    @cached_property
    def drivers(self) -> list[tuple[Driver, ...]]:
        found: dict[int, tuple[Driver, ...]] = dict.fromkeys(range(len(self.samples)), ())
        with serial_blas():
            for rows, (counts, *_), (fits, _) in self._blocks():
                own = self._drivers(rows, counts, self.hypothesis.expected(counts, rows), fits)
                found.update(zip(rows.tolist(), own, strict=True))
        return list(found.values())

    def _sizes(self, batch: Array) -> tuple[Array, Array]:
        return batch.sum(axis=1).astype(float), np.count_nonzero(batch, axis=1) == 1

    def _misfit(self, block: _Block, side: int) -> tuple[Misfit, Array]:
        counts, fitted = block.batches[side], self.model.probabilities(block.points[side])
        spread = self.hypothesis.overdispersion(block.rows, None)
        usual = normalised(self.hypothesis.expected(block.batches[0], block.rows))
        along = (4 * (np.sqrt(fitted) - np.sqrt(usual)) ** 2 / spread).sum(axis=1)
        return misfit_of_counts(self.model, counts, fitted, spread), counts.sum(axis=1) * along

    def _drivers(
        self, rows: Array, counts: Array, expected: Array, fits: Points
    ) -> list[tuple[Driver, ...]]:
        fitted = counts
        if self.model.restricted:
            off = self.reading.off_model[rows] | self.reading.mostly_off[rows]
            fitted = counts.sum(axis=1, keepdims=True) * self.model.probabilities(fits)
            fitted = np.where(off[:, None], counts, fitted)
        labels = self.samples.columns or tuple(map(str, range(counts.shape[1])))
        spread = self.hypothesis.overdispersion(rows, None)
        return ranked_drivers(counts, expected, fitted, spread, labels)


class OfCells(OfCounts):
    """Measurements counted in fine cells, whose drivers are a few ranges of values."""

    def _drivers(
        self, rows: Array, counts: Array, expected: Array, fits: Points
    ) -> list[tuple[Driver, ...]]:
        drivers = []
        for row, *own in zip(rows, counts, expected, strict=True):
            ranges, labels = self.model.space.ranges(*own)
            seen, usual = (np.array(own) @ ranges.T)[:, None]
            spread = self.hypothesis.overdispersion(np.array([row]), ranges)
            drivers += ranked_drivers(seen, usual, seen, spread, labels)
        return drivers
