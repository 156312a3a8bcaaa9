"""The cell of each observation in a test against a null, allowing for rounding."""

from collections import Counter
from functools import partial

import numpy as np

from raostat.data.distributions import Distribution
from raostat.data.measurements import Measurements
from raostat.runtime.arrays import Array, safe_log
from raostat.spaces.cells.edges import Edges
from raostat.spaces.cells.masses import cell_of
from raostat.spaces.rounding.grids import Grid, Uneven
from raostat.spaces.rounding.imputation import Boxes, grids_of, rounding_notes
from raostat.spaces.rounding.inference import OFF_GRID, with_direction

# A symmetric null puts a median exactly on its middle edge; noise must not decide its side.
HALF = 0.5 - 5e-5
# The most chance that a sample from the null has a wild value. Much more would not outweigh the
# small prior that a manifold leaves to any one cell.
WILD = 1e-9


def null_cells(
    edges: Edges, raw: Measurements, null: Distribution
) -> tuple[Array, Array, Edges, tuple[str, ...]]:
    """The samples' cells in turn (-1 if ruled out), which are wild, the edges to use, and notes."""
    raw = raw.holding([null.wrapped(sample) for sample in raw.samples])
    values = np.concatenate(raw.samples)
    if null.discrete:
        # Shares multiplied back by their totals are whole only to rounding.
        values = np.where(np.isclose(values, whole := np.rint(values), 1e-12, 1e-9), whole, values)
        cells = np.where(null.mass(values) > 0, cell_of(edges, values), -1)
        return cells, np.zeros(len(cells), bool), edges, ()
    grids = grids_of(raw, null.spreads, np.transpose([cuts[[0, -1]] for cuts in edges]))
    if len(edges) == 1 and np.isfinite(bound := null.bounds()[0]):
        grids = [
            (with_direction(own[0], sample, bound, lambda _, x: null.below(x)),)
            for own, sample in zip(grids, raw.samples, strict=True)
        ]
    boxes = [Boxes.of(*own) for own in zip(raw.samples, grids, strict=True) if any(own[1])]
    moved = np.repeat([any(own) for own in grids], raw.sizes)
    low, high = np.repeat(values.reshape(1, len(values), -1), 2, axis=0)
    if boxes:
        low[moved], high[moved] = np.hstack([(own.low, own.high) for own in boxes])
    # Each value is judged by the point of its box that is nearest the middle of the cells.
    middle = np.array([cuts[len(cuts) // 2] for cuts in edges])
    wild = _wild(edges, null, middle.clip(low, high), raw.sizes)
    if len(edges) == 1:
        edges = (_snapped(edges[0], null, [own[0] for own in grids]),)
        cells, (least, most) = edges[0].searchsorted(low[:, 0]), null.bounds()
        if boxes:
            levels = np.concatenate([own.levels() for own in boxes])
            cells[moved] = _cells_at(edges[0], null, low[moved, 0], high[moved, 0], levels)
        cells[(high[:, 0] < least) | (low[:, 0] > most)] = -1
    else:
        if boxes:
            values[moved] = np.concatenate([own.filled(partial(_logs, null)) for own in boxes])
        cells = cell_of(edges, values)
    return cells, wild, edges, rounding_notes(grids, raw.names)


def _wild(edges: Edges, null: Distribution, points: Array, sizes: Array) -> Array:
    """The few points far beyond the cuts whose density is a tiny part of a Cauchy density's.

    By Markov's inequality for the ratio, that part bounds their chance, whatever the null.
    """
    low, high = np.transpose([cuts[[0, -1]] for cuts in edges])
    wild = ((points < low - null.spreads) | (points > high + null.spreads)).any(axis=1)
    if not wild.any():
        return wild
    density = null.density(points[wild] if len(edges) > 1 else points[wild, 0])
    if density is None or not null.spreads.all():
        return np.zeros(len(points), bool)
    distances = np.hypot(1, (points[wild] - (low + high) / 2) / null.spreads)
    cauchy = (distances**-2.0 / (np.pi * null.spreads)).prod(axis=1)
    wild[wild] = density <= cauchy * WILD / sizes.max()
    # A sample that has moved as a whole is better described by its cells.
    return wild & np.repeat(2 * np.add.reduceat(wild, sizes.cumsum() - sizes) < sizes, sizes)


def _snapped(cuts: Array, null: Distribution, grids: list[Grid | None]) -> Array:
    """The cuts, moved so that they split no interval of the grid that most samples are on.

    Those samples then have exactly the law that is simulated, and lose no power to imputation.
    Each interval goes to the cell of its median under the null.
    """
    texts = list(map(str, grids))
    usual, uses = Counter(texts).most_common(1)[0]
    grid = min((own for own, text in zip(grids, texts, strict=True) if text == usual), key=repr)
    if grid is None or isinstance(grid, Uneven) or 2 * uses <= len(grids):
        return cuts
    low, high = grid.intervals(grid.round(cuts))
    start, middle, stop = null.below(np.concatenate([low, cuts, high])).reshape(3, -1)
    moved = np.where(middle - start < HALF * (stop - start), low, high)
    # Neighboring intervals must share an end to the last digit.
    moved[1:][np.diff(moved) < OFF_GRID * (high - low)[1:]] = -np.inf
    return np.maximum.accumulate(moved)


def _cells_at(cuts: Array, null: Distribution, low: Array, high: Array, levels: Array) -> Array:
    """The cells of quantiles of the null, each within its own interval."""
    cells, last = cuts.searchsorted(low), cuts.searchsorted(high)
    if (unsure := cells != last).any():
        ends, places = np.unique(np.append(low[unsure], high[unsure]), return_inverse=True)
        start, stop = null.below(ends)[places].reshape(2, -1)
        reached = start + levels[unsure] * 2 * HALF * (stop - start)
        found = null.below(cuts).searchsorted(reached)
        cells[unsure] = found.clip(cells[unsure], last[unsure])
    return cells


def _logs(null: Distribution, points: Array) -> Array:
    density = null.density(points)
    return np.zeros(len(points)) if density is None else safe_log(density)
