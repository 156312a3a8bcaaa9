"""Samples that are compared with each other, but were not recorded alike.

Rounding does no harm to a comparison if it is the same on both sides. Otherwise it is the
difference that the test finds, so the finer side is rounded as the coarser was.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from raostat.data.distributions import spreads_of
from raostat.data.measurements import Measurements
from raostat.runtime.arrays import Array
from raostat.spaces.rounding.grids import Grid, Uneven
from raostat.spaces.rounding.imputation import even_sequences, in_order
from raostat.spaces.rounding.inference import (
    OFF_GRID,
    distinct_values,
    log_likelihood,
    recording_grid,
)

# The log likelihood ratio for a sample having a grid of its own. Chance reaches it under 1%.
OWN_GRID = 5.0


def recorded_alike(first: Measurements, second: Measurements) -> tuple[Measurements, Measurements]:
    """Both inputs on one grid for each variable. The first has a note if that changed them."""
    inputs, notes = (first, second), []
    samples = [[in_order(own).reshape(len(own), -1) for own in raw.samples] for raw in inputs]
    for axis, name in enumerate(first.names):
        sides = [[sample[:, axis] for sample in side] for side in samples]
        if how := _match(sides, [raw.resolution[axis] for raw in inputs]):
            whose = f" of {name}" * (first.variables > 1)
            notes.append(f"Values{whose} were not all recorded alike, and were compared {how}")
    return first.holding(samples[0], *notes), second.holding(samples[1])


def as_the_coarsest(raw: Measurements) -> Measurements:
    """Samples that all meet each other, on the grid of whichever was rounded the most."""
    about: Any = {"variables": raw.variables, "resolution": raw.resolution, "names": raw.names}
    samples = list(raw.samples)
    notes: list[str] = []
    for axis in range(raw.variables):
        gaps = [np.diff(np.sort(own.reshape(len(own), -1)[:, axis])) for own in samples]
        steps = np.array([own[own > 0].min(initial=np.inf) for own in gaps])
        tied = np.where(np.array([own.any() and not own.all() for own in gaps]), steps, 0)
        # The widest gaps may be those of a short sample with one tie, so the next is tried too.
        for coarse in np.argsort(tied)[:-3:-1]:
            for row in np.flatnonzero(~np.isclose(steps, tied[coarse], atol=0) * tied[coarse]):
                pair = (Measurements(samples[own], **about) for own in (row, coarse))
                matched = recorded_alike(*pair)[0]
                samples[row], notes = matched.samples[0], [*notes, *matched.notes]
    return raw.holding(samples, *dict.fromkeys(notes))


def _match(sides: list[list[Array]], stated: list[float | None]) -> str:
    """Changes one variable in place, and says how."""
    _match_precision(sides)
    pools = [np.concatenate(side) for side in sides]
    spreads = [float(spreads_of(pool)) for pool in pools[::-1]]
    grids = [_grid(*own) for own in zip(pools, spreads, stated, pools[::-1], strict=True)]
    # An uneven grid says nothing of values that its sample lacks: the two may well share one.
    if any(isinstance(grid, Uneven) for grid in grids) and _shared(*pools):
        return ""
    coarse = int(_width(grids[1], pools[1]) > _width(grids[0], pools[0]))
    fine, how = 1 - coarse, ""
    target = grids[coarse]
    if target and (stated[coarse] or _apart(pools[coarse], target, grids[fine])):
        if not _holds(target, pools[fine]):
            for column in sides[fine]:
                column[:] = _unrounded(column, grids[fine])
            how = f"as if rounded {target}.{target.assumption}"
    elif (finer := grids[fine]) and _holds(finer, pools[coarse]):
        target = finer
    # Even on one grid, the two sides may have been written with different numbers of digits.
    _round(sides[fine], target, pools[coarse])
    # One sample of a table may be coarser than the rest, who should not pay for that.
    for side, spread, step, pool in zip(sides, spreads, stated, pools[::-1], strict=True):
        if len(side) == 1 or step is not None:
            continue
        for column in _tied_and_sparse(side, _width(target, pools[coarse])):
            grid = _grid(column, spread, None, pool)
            if _apart(column, grid, target):
                column[:] = _unrounded(column, grid)
                _round([column], target, pools[coarse])
                how = how or "after spreading the coarser ones over their intervals."
    return how


def _tied_and_sparse(columns: list[Array], step: float) -> Iterator[Array]:
    """The samples that could be on a coarser grid than one of this step."""
    for column in columns:
        gaps = np.diff(np.sort(column))
        if not gaps.all() and not ((gaps > OFF_GRID * step) & (gaps < 1.5 * step)).any():
            yield column


def _match_precision(sides: list[list[Array]]) -> None:
    """Single precision is a grid too."""
    with np.errstate(over="ignore", under="ignore"):
        pools = [np.concatenate(side) for side in sides]
        copies = [pool.astype(np.float32) for pool in pools]
    for own, other in ((0, 1), (1, 0)):
        # Whole numbers and halves are exact in single precision without having been stored in it.
        stored = np.array_equal(copies[other], pools[other]) and (pools[other] * 256 % 1).any()
        if stored and np.allclose(copies[own], pools[own], atol=0):
            for column in sides[own]:
                column[:] = column.astype(np.float32)


def _grid(values: Array, spread: float, stated: float | None, other: Array) -> Grid | None:
    """A grid that would leave the two sides under three values would hide most differences."""
    grid = recording_grid(values, spread, stated)
    if grid and stated is None and (shown := len(distinct_values(values)[0])) < 3:
        together = distinct_values(grid.round(np.append(values, other)))[0]
        return grid if shown == 2 and len(together) > 2 else None
    return grid


def _shared(first: Array, second: Array) -> bool:
    """Whether each side has most of the values that the other leads us to expect twice."""
    for own, other in ((first, second), (second, first)):
        points, counts = np.unique(own, return_counts=True)
        usual = points[counts * len(other) >= 2 * len(own)]
        if 2 * np.isin(usual, other).sum() < len(usual):
            return False
    return True


def _width(grid: Grid | None, values: Array) -> float:
    return float(-np.subtract(*grid.intervals(values)).mean()) if grid else 0.0


def _holds(grid: Grid, values: Array) -> bool:
    low, high = grid.intervals(values)
    return bool((np.abs(grid.round(values) - values) <= OFF_GRID * (high - low)).all())


def _apart(values: Array, own: Grid | None, other: Grid | None) -> bool:
    """Whether the values are plainly on their own grid, and not on the other by chance."""
    if own is None or other is None or not _holds(other, values):
        return own is not None
    points, counts = distinct_values(values)
    if len(points) == 1:
        return False
    return log_likelihood(own, points, counts) - log_likelihood(other, points, counts) > OWN_GRID


def _unrounded(values: Array, grid: Grid | None) -> Array:
    """Values spread over their intervals, linearly in the sample's own normal scores.

    Rounding twice would be biased wherever an interval of one grid straddles two of the other.
    """
    if grid is None:
        return values
    from scipy.special import ndtri

    count, (points, counts) = len(values), distinct_values(values)
    # Ties are broken evenly, and not by the other variables, on which the rows are sorted.
    order = np.lexsort([even_sequences(count, 1)[:, 0], points.searchsorted(values)])
    ends = ndtri((np.append(0, counts.cumsum()) + 0.25) / (count + 0.5))
    scores = ndtri((np.arange(count) + 0.75) / (count + 0.5))
    shares = (scores - np.repeat(ends[:-1], counts)) / np.repeat(np.diff(ends), counts)
    low, high = grid.intervals(values[order])
    spread = np.empty(count)
    spread[order] = low + shares * (high - low)
    return spread


def _round(columns: list[Array], grid: Grid | None, recorded: Array) -> None:
    """In place, and to the very numbers in ``recorded``, so that ties are exact."""
    if grid is None:
        return
    points = distinct_values(recorded)[0]
    rounded = Uneven(points, *grid.intervals(points)).round(grid.round(np.concatenate(columns)))
    ends = np.cumsum([len(column) for column in columns])
    for column, end in zip(columns, ends, strict=True):
        column[:] = rounded[end - len(column) : end]
