"""Cells merged until a sample has several observations in each."""

import numpy as np

from raostat.runtime.arrays import Array, normalised

OBSERVATIONS_EACH = 8  # on average: enough for the root of a count to be all but unbiased
LEAST_RANGES = {1: 5, 2: 3, 3: 2}  # along each variable, by their number


def merged(shape: tuple[int, ...], masses: Array, size: Array, *tables: Array) -> list[Array]:
    """Tables over a grid of cells, with each variable cut into ranges by its ``masses``.

    Rows have their own ranges, as many as their ``size`` can fill. A range's sum stands in the
    column of one of its cells, and the other columns are 0.
    """
    count, width = masses.shape
    wanted = np.maximum((size / OBSERVATIONS_EACH) ** (1 / len(shape)), LEAST_RANGES[len(shape)])
    grid, slots = masses[:, :-1].reshape(count, *shape), np.arange(count)[:, None] * width
    for axis, places in enumerate(np.indices(shape).reshape(len(shape), -1)):
        others = tuple(1 + other for other in range(len(shape)) if other != axis)
        margins = normalised(grid.sum(axis=others) + 1e-12)
        # Even steps of the arcsine give the tails, where distributions differ most, more ranges.
        angles = np.arcsin(np.sqrt(margins.cumsum(axis=1) - margins / 2).clip(max=1)) * 2 / np.pi
        levels = (wanted.astype(int)[:, None] * angles + 1e-9) // 1
        ranges = (np.diff(levels, prepend=levels[:, :1]) > 0).cumsum(axis=1)
        slots = slots + ranges[:, places] * int(np.prod(shape[axis + 1 :]))
    slots = np.column_stack([slots, np.arange(1, count + 1) * width - 1]).ravel()
    return [
        np.bincount(slots, np.broadcast_to(table, masses.shape).ravel()).reshape(count, width)
        for table in tables
    ]
