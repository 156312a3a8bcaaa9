"""Rounded samples against a continuous null.

A recorded value stands for an interval. Drawing a value from the null within that interval gives
a sample that, under the null, is distributed exactly as the unrounded one. The draws are seeded
by the sample, so the same values always give the same cells.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from raostat.data.distributions import Distribution
from raostat.runtime.arrays import Array, row_blocks
from raostat.spaces.cells.edges import Edges
from raostat.spaces.cells.masses import cell_of

# With fewer distinct values, their spacing says nothing of how they were recorded.
LEAST_DISTINCT = 4
CANDIDATES = 32


def null_cells(
    edges: Edges, samples: Sequence[Array], null: Distribution, spreads: Array
) -> tuple[Array, float]:
    """The cell of every observation, -1 if the null rules it out, and the coarsest rounding.

    ``spreads`` is the null's rough width along each variable.
    """
    if null.discrete:
        values = np.concatenate(samples)
        return np.where(null.mass(values) > 0, cell_of(edges, values), -1), 0.0
    steps = [_decimal_steps(spread) for spread in spreads]
    lows, highs, chances, coarsest = [], [], [], 0.0
    for sample in samples:
        # Sorted, so that the order of the observations changes nothing.
        rows = np.sort(sample)[:, None] if sample.ndim == 1 else sample[np.lexsort(sample.T)]
        reaches = [_reaches(column, own) for column, own in zip(rows.T, steps, strict=True)]
        down, up, found = zip(*reaches, strict=True)
        rounded = max(found) > 0
        lows.append(rows - np.column_stack(down) if rounded else rows)
        highs.append(rows + np.column_stack(up) if rounded else rows)
        rng = np.random.default_rng(zlib.crc32((rows + 0.0).tobytes())) if rounded else None
        chances.append(np.zeros(len(rows)) if rng is None else rng.random(len(rows)))
        coarsest = max(coarsest, *found)
    low, high, chance = map(np.concatenate, (lows, highs, chances))
    cells = cell_of(edges, low)
    unsure = np.flatnonzero(cells != cell_of(edges, high)) if coarsest else cells[:0]
    if len(unsure):
        choose = _by_cdf if len(edges) == 1 else _by_density
        cells[unsure] = choose(edges, null, low[unsure], high[unsure], chance[unsure])
    if len(edges) == 1:
        least, most = null.bounds()
        cells[(high[:, 0] < least) | (low[:, 0] > most)] = -1
    return cells, coarsest


def _decimal_steps(spread: float) -> Array:
    """Powers of ten, coarsest first. Finer rounding matters only once it makes ties."""
    power = int(np.floor(np.log10(spread)))
    return 10.0 ** np.arange(max(power, 0), power - 5, -1)


def _reaches(values: Array, steps: Array) -> tuple[Array, Array, float]:
    """How far below and above each value its interval reaches, and the step of the rounding."""
    step = 0.0
    if _multiples(values[0], steps[-1]):
        step = next((float(own) for own in steps if _multiples(values, own).all()), 0.0)
    ordered = np.sort(values)
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if not LEAST_DISTINCT <= len(distinct) < len(values):
        return np.full(len(values), step / 2), np.full(len(values), step / 2), step
    # Ties show other grids: halves, inches in centimetres, the logarithms of rounded values.
    gaps = np.diff(distinct)
    step = float(gaps.min())
    places = distinct.searchsorted(values)
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    widest = np.where(np.bincount(places) > 1, 2 * np.minimum(below, above), step)
    if np.abs(gaps / step - np.rint(gaps / step)).max() < 0.01 and np.median(gaps) < 1.5 * step:
        widest = np.full(len(distinct), step)
    return np.minimum(below, widest)[places] / 2, np.minimum(above, widest)[places] / 2, step


def _multiples(values: Array, step: float) -> Array:
    # The slack lets through decimals that were stored in single precision.
    ratios = values / step
    return np.abs(ratios - np.rint(ratios)) <= np.minimum(2e-7 * np.abs(ratios), 0.01)


def _by_cdf(edges: Edges, null: Distribution, low: Array, high: Array, chance: Array) -> Array:
    ends, places = np.unique(np.concatenate([low[:, 0], high[:, 0]]), return_inverse=True)
    start, stop = null.below(ends)[places].reshape(2, -1)
    drawn = null.below(edges[0]).searchsorted(start + chance * (stop - start))
    return drawn.clip(cell_of(edges, low), cell_of(edges, high))


def _by_density(edges: Edges, null: Distribution, low: Array, high: Array, chance: Array) -> Array:
    """Picks among points spread over each box, in proportion to the null's density."""
    rng = np.random.default_rng(zlib.crc32(chance.tobytes()))
    cells = np.empty(len(low), np.intp)
    for rows in row_blocks(len(low), CANDIDATES * len(edges)):
        shares = rng.random((rows.stop - rows.start, CANDIDATES, len(edges)))
        points = low[rows, None] + shares * (high - low)[rows, None]
        density = null.density(points.reshape(-1, len(edges)))
        weights = np.ones(shares.shape[:2]) if density is None else density.reshape(len(points), -1)
        totals = weights.cumsum(axis=1)
        picked = (totals < chance[rows, None] * totals[:, -1:]).sum(axis=1)
        cells[rows] = cell_of(edges, points[np.arange(len(points)), picked])
    return cells
