"""Rounded samples against a family whose parameters are unknown.

As against a stated null, equal values take evenly spaced quantiles of their interval. The member
that spreads them is their own fit, so spreading and fitting alternate, as in the EM algorithm.
Samples are then tested as if exact, which is a little conservative and shares the simulation.
"""

from functools import partial
from typing import Any

import numpy as np

from raostat.data.measurements import Measurements
from raostat.runtime.arrays import Array, row_blocks
from raostat.spaces.observations import Member
from raostat.spaces.rounding.grids import Grid, Steps
from raostat.spaces.rounding.imputation import Boxes, rounding_notes
from raostat.spaces.rounding.inference import distinct_values, recording_grid, with_direction

# A step of one standard deviation takes about three turns. Two distinct values never settle, as
# ever narrower members fit them ever better.
MOST_TURNS = 40
SETTLED_MOVE = 0.02  # of a standard error: the most that a turn may still move the fitted cdf
HALVINGS = 20  # of an interval; one that touches 0 is 700 long in logarithms
FEW_VALUES = 3  # up to here, two parameters can fit any counts


def recorded(raw: Measurements, family: Any) -> list[Boxes | None]:
    """Of each sample of one variable, unless it shows no rounding that could matter."""
    found: list[Boxes | None] = []
    for sample in raw.samples:
        grid: Grid | None = None
        points = distinct_values(sample)[0]
        if len(points) < len(sample) or family.fault(sample):
            grid = recording_grid(sample, np.ptp(sample), raw.resolution[0])
            if len(points) == 1 and raw.resolution[0] is None:  # any step fits, and all are alike
                grid = Steps(abs(points[0]) / 1000 or 1, points[0])
            grid = with_direction(grid, sample, family.values.low, partial(_cdf, family, sample))
        boxes = Boxes.of(sample, (grid,)) if grid else None
        ends = family.values
        inside = boxes and (boxes.high > ends.low).all() and (boxes.low < ends.high).all()
        found.append(boxes if inside else None)
    return found


def unrounded(raw: Measurements, family: Any) -> Measurements:
    """The samples, with rounded values spread over their intervals by their fit in a family."""
    if family.discrete:
        return raw
    if family.takes_vectors:
        return _of_vectors(raw, family)
    boxes, samples = recorded(raw, family), list(raw.samples)
    used = {row: own for row, own in enumerate(boxes) if own}
    for size in {len(own.low) for own in used.values()}:
        rows = [row for row in used if len(samples[row]) == size]
        for block in row_blocks(len(rows), size):
            filled = _spread(family, [used[row] for row in rows[block]])
            for row, own in zip(rows[block], filled, strict=True):
                samples[row] = own
    if not used:
        return raw
    notes = rounding_notes([own.grids for own in used.values()], raw.names)
    if few := sum(len(np.unique(own.recorded)) <= FEW_VALUES for own in used.values()):
        which = "The sample has" if raw.single else f"{few:,} of the samples have"
        notes += (
            f"{which} at most {FEW_VALUES} distinct values, which say little of a shape if they "
            "are rounded. If they are exact, give a resolution of 0.",
        )
    return raw.holding(samples, *notes)


def _cdf(family: Any, sample: Array, grid: Grid, x: Array) -> Array:
    """Of a rough fit, to the middles of the sample's intervals."""
    middles = family.values.clipped(np.array(grid.intervals(sample))).mean(axis=0)
    return family.cdf(x[None], family.maximum_likelihood(middles[None]))[0]


def _spread(family: Any, boxes: list[Boxes]) -> Array:
    ends = family.values
    low, high = (
        ends.clipped(np.array([getattr(own, end)[:, 0] for own in boxes]))
        for end in ("low", "high")
    )
    levels = np.array([own.levels() for own in boxes])
    filled, targets = low + levels * (high - low), np.full(low.shape, np.inf)
    rows = np.arange(len(boxes))
    for _ in range(MOST_TURNS):
        fits = family.maximum_likelihood(filled[rows])
        below, above = (family.cdf(end[rows], fits) for end in (low, high))
        if not family.regular:
            # Its support may end inside an outermost interval, which then holds only its share.
            first, last = (own == own.max(1, keepdims=True) for own in (-low[rows], high[rows]))
            below = np.maximum(below, first * (above - first.mean(axis=1, keepdims=True)))
            above = np.minimum(above, below + np.where(last, last.mean(axis=1, keepdims=True), 1))
        wanted = below + levels[rows] * (above - below)
        moving = np.abs(wanted - targets[rows]).max(axis=1) > SETTLED_MOVE / 2 / low.shape[1] ** 0.5
        targets[rows], rows, fits = wanted, rows[moving], fits[moving]
        if not len(rows):
            break
        start, width = ends.to_line(low[rows]), ends.to_line(high[rows]) - ends.to_line(low[rows])
        for _ in range(HALVINGS):
            width = width / 2
            start = start + width * (
                family.cdf(ends.from_line(start + width), fits) < targets[rows]
            )
        filled[rows] = ends.clipped(ends.from_line(start + width / 2))
    return filled


def _of_vectors(raw: Measurements, family: Any) -> Measurements:
    samples, notes = [], list[str]()
    for sample in raw.samples:
        filled = alone = Measurements(sample, raw.variables, resolution=raw.resolution)
        tied = any(len(np.unique(column)) < len(column) for column in sample.T)
        for _ in range(3 * tied):
            fit = family.maximum_likelihood(filled.samples[0][None])[0]
            filled = Member(family, fit).unrounded(Measurements(alone, names=raw.names))
        samples.append(filled.samples[0])
        notes += filled.notes
    return raw.holding(samples, *list(dict.fromkeys(notes))[: 2 * raw.variables])
