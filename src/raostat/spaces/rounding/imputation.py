"""Rounded samples against a continuous null.

Drawing each value afresh from the null, within its interval, would give a sample distributed
exactly as the unrounded one. Here equal values take evenly spaced quantiles of their interval
instead. That removes only the noise of the draws, so tests are a little conservative, and the
answer depends on no seed, order or unit.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from raostat.data.measurements import Measurements
from raostat.runtime.arrays import Array, row_blocks
from raostat.spaces.rounding.grids import STORAGE_ERROR, Grid
from raostat.spaces.rounding.inference import distinct_values, recording_grid

Grids = tuple[Grid | None, ...]  # one for each variable

# A box is cut this finely along a variable, and the density is taken as flat within a slice.
SLICES = 8
SWEEPS = 3  # of the Gibbs sampler; one is exact if the variables are independent within the box
LEAST_UNTIED = 20  # fewer values can all differ on a grid that is coarse enough to matter


@dataclass(frozen=True, eq=False)
class Boxes:
    """Where the true values of one sample lie. Arrays have shape (n, variables), sorted by row."""

    grids: Grids
    recorded: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, sample: Array, grids: Grids) -> "Boxes":
        """The boxes of a sample of shape (n,) or (n, variables)."""
        rows = in_order(sample).reshape(len(sample), -1)
        low, high = rows.copy(), rows.copy()
        for axis, grid in enumerate(grids):
            if grid:
                low[:, axis], high[:, axis] = grid.intervals(rows[:, axis])
        return cls(grids, rows, low, high)

    def levels(self) -> Array:
        """For one variable, the quantile of its own interval that each value takes."""
        counts = distinct_values(self.recorded[:, 0])[1]
        ranks = np.arange(len(self.recorded)) - np.repeat(counts.cumsum() - counts, counts)
        return (ranks + 0.5) / np.repeat(counts, counts)

    def filled(self, log_density: Callable[[Array], Array]) -> Array:
        """For several variables, a point in each box, by Gibbs sampling on even sequences."""
        axes = [axis for axis, grid in enumerate(self.grids) if grid]
        turns = axes * (SWEEPS if len(axes) > 1 else 1)
        levels, points = even_sequences(len(self.low), len(turns)), self.recorded.copy()
        for rows in row_blocks(len(points), SLICES * points.shape[1]):
            for turn, axis in enumerate(turns):
                low, width = self.low[rows, axis], (self.high - self.low)[rows, axis] / SLICES
                trials = np.repeat(points[rows, None], SLICES, axis=1)
                trials[..., axis] = low[:, None] + width[:, None] * (np.arange(SLICES) + 0.5)
                logs = log_density(trials.reshape(-1, points.shape[1])).reshape(-1, SLICES)
                points[rows, axis] = low + width * _quantiles(logs, levels[rows, turn])
        return points


def grids_of(raw: Measurements, spreads: Array, usual: Array) -> list[Grids]:
    """Each sample's grids, given the null's spreads. A spread of 0 marks a discrete variable.

    Between the ``usual`` least and greatest values, rounding that leaves no ties is harmless.
    """
    grids: list[Grids] = [(None,) * raw.variables] * len(raw)
    for size in np.unique(raw.sizes):
        rows = np.flatnonzero(raw.sizes == size)
        if size >= LEAST_UNTIED and not any(raw.resolution):
            ordered = np.sort(raw.batch(rows).reshape(len(rows), size, -1), axis=1)
            apart = np.diff(ordered, axis=1).min(axis=1) > STORAGE_ERROR * spreads
            rows = rows[~(apart & (usual[0] < ordered[:, 0]) & (ordered[:, -1] < usual[1])).all(1)]
        for row in rows:
            columns = raw.samples[row].reshape(size, -1).T
            given = zip(columns, spreads, raw.resolution, strict=True)
            grids[row] = tuple(recording_grid(*own) if own[1] else None for own in given)
    return grids


def rounding_notes(grids: Sequence[Grids], names: Sequence[str]) -> tuple[str, ...]:
    """How each variable was read. Small samples can miss a grid, so the usual ones are named."""
    notes = []
    for name, own in zip(names, zip(*grids, strict=True), strict=True):
        if found := Counter(str(grid) for grid in own if grid).most_common(3):
            usual = ", or ".join(text for text, uses in found if 4 * uses >= found[0][1])
            whose = f" of {name}" * (len(names) > 1)
            assumed = max(grid.assumption for grid in own if grid)
            notes.append(f"Values{whose} were read as rounded, {usual}.{assumed}")
    return tuple(notes)


def in_order(sample: Array) -> Array:
    """Observations sorted, so that the order in which they came changes nothing."""
    return np.sort(sample) if sample.ndim == 1 else sample[np.lexsort(sample.T)]


def even_sequences(count: int, dimensions: int) -> Array:
    """Richtmyer's points, every run of which fills the unit cube evenly: (count, dimensions)."""
    primes: list[int] = []
    for number in range(2, 3 + dimensions**2):
        if len(primes) < dimensions and all(number % prime for prime in primes):
            primes.append(number)
    return np.arange(1, count + 1)[:, None] * np.sqrt(primes) % 1


def _quantiles(logs: Array, levels: Array) -> Array:
    """One quantile, in slices, of each row's histogram. A row with no density is flat."""
    logs = np.nan_to_num(logs, nan=-np.inf).clip(-1e100, 1e100)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    totals, rows = weights.cumsum(axis=1), np.arange(len(logs))
    targets = levels * totals[:, -1]
    slices = (totals < targets[:, None]).sum(axis=1)
    return slices + 1 - (totals[rows, slices] - targets) / weights[rows, slices]
