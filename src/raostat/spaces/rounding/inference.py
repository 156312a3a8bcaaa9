"""The grid that one sample of one variable was recorded on, judged from that sample alone.

Many grids hold any given values. A coarser one makes them likelier, so the likeliest is taken,
after a penalty on every kind but even steps and significant figures.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from raostat.runtime.arrays import TINY, Array, safe_log
from raostat.spaces.rounding.grids import (
    SCALES,
    STORAGE_ERROR,
    Figures,
    Grid,
    Steps,
    Transformed,
    Uneven,
)

# The coarsest step that a sample need not show, in spreads: 3.6 standard deviations of a normal.
COARSEST = 1.4
LEAST_CHANCE = 0.01  # of so few different values, under a grid that is assumed
GRID_PENALTY = 3.0  # log odds of 20 to 1: against another kind of grid, or each free point of one
UNSEEN_PENALTY = 1.5  # against figures, for each 1 of a scale of 1 to 10; 0.7 left a size of 0.1
MOST_FIGURES = 4  # finer rounding moves no value far enough to matter
# Steps to try between the two nearest values; likewise.
DIVISIONS = np.arange(1, 65)[:, None]
# In steps: how far a second rounding, as of inches to millimetres, may move a value off its grid.
OFF_GRID = 0.1
ARITHMETIC_GAP = 1e-4  # of the interquartile range: gaps below it can come from arithmetic alone
LEAST_TIED = 5  # repeated values; fewer, unevenly spaced, are heaps and not a grid
# Of a distribution, in its first step. Past this, half a step is a departure in its own right.
MOST_LEANING = 0.25
LEAN_PENALTY = 2.0  # log odds against rounding down or up: 1 costs power, and 3 lets the size grow


def recording_grid(values: Array, spread: float, resolution: float | None = None) -> Grid | None:
    """The grid of a sample of shape (n,), or None if it is as good as exact.

    Args:
        values: The sample.
        spread: From the 10th to the 90th percentile of what the sample is compared with.
        resolution: The step, if the user stated it. 0 is exact.

    Examples:
        >>> grid = recording_grid(np.array([116.0, 121, 121, 131]), spread=10)
        >>> print(grid, grid.round(np.array([119.2, 140.0])))
        in steps of 5 [121. 141.]
    """
    points, counts = distinct_values(values)
    if resolution is not None:
        return Steps(resolution, points[counts.argmax()]) if resolution else None
    if len(points) <= 2:
        return _unshown(points, len(values), spread) or _decimals(values, spread)
    with np.errstate(all="ignore"):
        found = list(_candidates(points, counts))
        if len(found) > 1:
            found.sort(key=lambda own: own[1] - log_likelihood(own[0], points, counts, spread))
    return found[0][0] if found else _decimals(values, spread)


def with_direction(
    grid: Grid | None, values: Array, bound: float, cdf: Callable[[Grid, Array], Array]
) -> Grid | None:
    """The grid, rounding down or up if the count at a distribution's lower ``bound`` shows that.

    The bound stands for half a step of true values if they were rounded to the nearest, for a
    whole step if down, and for none if up. Anywhere else the three differ only by a shift, which
    a test must not excuse. ``cdf`` is the distribution's, given a way to read the values.
    """
    if not isinstance(grid, Steps) or not np.isfinite(bound):
        return grid
    places = (values - bound) / grid.step
    if min(abs(places.min()), abs(places.min() - 1)) > OFF_GRID:
        return grid
    grids = [replace(grid, lean=lean) for lean in (0, 0.5 if places.min() < 0.5 else -0.5)]
    ends = bound + grid.step * np.array([0.5, 1])
    nearest, other = (cdf(own, ends) for own in grids)
    seen = np.array([np.count_nonzero(places < 0.5), np.count_nonzero(places >= 0.5)])
    shares = np.array([nearest[0], other[1] * (seen[0] > 0)])
    expected = len(values) * np.column_stack([shares, 1 - shares])
    usual, leaning = (safe_log(seen) - safe_log(expected)) @ seen
    # A heap that rounding down cannot explain either is a departure.
    shown = leaning < min(usual - LEAN_PENALTY, 2 * GRID_PENALTY) and other[1] <= MOST_LEANING
    return grids[1] if shown else grid


def distinct_values(values: Array) -> tuple[Array, Array]:
    """The sorted values and their counts. ``0.1 + 0.2`` and ``0.3`` count as one, the greater."""
    ordered, count = np.sort(values), len(values)
    gaps = ordered[1:] - ordered[:-1]
    apart = gaps > ARITHMETIC_GAP * (ordered[3 * count // 4] - ordered[count // 4])
    if apart.all():
        return ordered, np.ones(count, int)
    # Noise stands well clear of the real gaps; the small gaps of a large sample do not.
    if not apart.any() or 100 * gaps[~apart].max(initial=0) > gaps[apart].min():
        apart = gaps > 2 * np.spacing(np.abs(ordered[1:]))
    lasts = np.concatenate((apart, [True])).nonzero()[0]
    return ordered[lasts], lasts - np.concatenate(([-1], lasts[:-1]))


def log_likelihood(grid: Grid, points: Array, counts: Array, spread: float = 0) -> float:
    """Of a sample, under a rounded logistic distribution that stands in for its unknown one."""
    shares = counts / counts.sum()
    centre = shares @ points
    # A coarse grid can hide much of a sample's spread, so the null's counts if it is greater.
    scale = max(shares @ np.abs(points - centre) / np.log(4), spread / np.log(81))
    low, high = ((end - centre) / scale for end in grid.intervals(points))
    widths = np.log(np.maximum(-np.expm1(low - high), TINY))
    return float(counts @ (widths - np.logaddexp(0, -high) - np.logaddexp(0, low)))


def _unshown(points: Array, size: int, spread: float) -> Grid | None:
    """Any one or two values lie on some grid. It is assumed only if it could well give so few."""
    step = float(np.ptp(points))
    if size == len(points) or spread <= 0 or step > COARSEST * spread:
        return None
    grid: Grid = Steps(step or COARSEST * spread, points[0])
    width = 2 * step or spread  # with one value, of steps as wide as the spread
    # To one figure, 90 and 100 stand for 85 to 150.
    if step and (figures := _figures(points)):
        low, high = figures.intervals(points)
        if (high - low).sum() > (2 + OFF_GRID) * step:
            grid, width = figures, (high - low).sum()
    # The most that the intervals hold of a normal.
    share = 2 * NormalDist().cdf(NormalDist().inv_cdf(0.9) * width / spread) - 1
    return grid if share**size >= LEAST_CHANCE else None


def _candidates(points: Array, counts: Array) -> Iterator[tuple[Grid, float]]:
    """Grids that hold the values, each with its penalty."""
    repeats = counts.sum() / len(counts)
    # How often exact values may pass for a grid. Many ties already show that there is one.
    chance = 0.1 if repeats >= 2 else 1e-3
    if steps := _steps(points, chance):
        yield steps, 0
    # Figures are coarser than the steps only if the largest value is a multiple of ten of them.
    if not steps or round(max(-points[0], points[-1]) / steps.step) % 10 == 0:
        # On a scale of 1 to 10, figures would have left half the 1s as 0.5 to 0.9. The stand-in
        # makes too little of that, as its own tail rewards the wide interval of the 10s.
        from_one = steps and abs(points[0] / steps.step - 1) < OFF_GRID
        unseen = counts[0] * UNSEEN_PENALTY if from_one else 0
        if figures := _figures(points):
            yield figures, unseen + 0.01  # so that steps win a tie, whatever the noise
        # After a change of units, the gap beside the commonest value is a power of ten of the old.
        beside = np.diff(points[max(counts.argmax() - 1, 0) :][:3]).min()
        if repeats > 1 and (converted := _figures(points, float(beside))):
            yield converted, unseen + GRID_PENALTY
    # Even steps leave nothing to explain if none is skipped, or if the sample is merely sparse.
    adjacent = np.count_nonzero(np.diff(points) < 1.5 * steps.step) if steps else 0
    if repeats == 1 or adjacent >= (len(points) - 1 if repeats >= 3 else 2):
        return
    for scale in SCALES:  # several tries, so each must fit more closely
        before = scale.undo(points)
        if np.isfinite(before).all() and np.allclose(scale.apply(before), points, atol=0):
            for grid in filter(None, (_steps(before, chance**2), _figures(before))):
                yield Transformed(grid, scale), GRID_PENALTY
    if np.count_nonzero(counts > 1) >= LEAST_TIED and repeats > 1.1:
        yield _uneven(points, counts), GRID_PENALTY * len(points)


def _steps(points: Array, chance: float) -> Steps | None:
    """The coarsest even steps that hold the values more closely than chance would."""
    gaps = points[1:] - points[:-1]
    least = np.sort(gaps)[:8]
    ratios = DIVISIONS * (least / least[0])
    wholes = np.rint(ratios)
    near = (np.abs(ratios - wholes) <= 2 * OFF_GRID).all(axis=1)
    middle = points[3 * len(points) // 4] - points[len(points) // 4]
    for row in np.flatnonzero(near):
        step = least.sum() / wholes[row].sum()
        if step < ARITHMETIC_GAP * middle / 10:
            return None
        # Short gaps settle the step first, so that the steps in long ones are counted rightly.
        short = gaps[gaps < 4.5 * least[0]]
        step = short.sum() / np.rint(short / step).sum()
        places = np.rint(gaps / step).cumsum()
        step = (points[-1] - points[0]) / places[-1]
        misses = (points[1:] - points[0]) / step - places
        miss = np.abs(misses).max()
        if miss <= OFF_GRID and (row + 1) * (2 * miss) ** (len(points) - 2) < chance:
            return Steps(float(step), float(points[0] + step * misses.sum() / len(points)))
    return None


def _decimals(values: Array, spread: float) -> Steps | None:
    """However fine, rounding matters once it puts a value on the end of a distribution's range."""
    least, most = values.min(), values.max()
    if least < most and spread > 0 and (least == 0 or most in (1, 100)):
        coarsest = int(np.floor(np.log10(COARSEST * spread)))
        for power in range(coarsest, int(np.log10(max(-least, most))) - 11, -1):
            grid = Steps(10.0**power)
            if np.allclose(grid.round(values), values, rtol=1e-14, atol=0):
                return grid
    return None


def _figures(points: Array, unit: float = 1.0) -> Figures | None:
    first = points[0] / unit
    if abs(float(f"{first:.{MOST_FIGURES}g}") - first) > STORAGE_ERROR * abs(first):
        return None  # as nearly every exact sample is, at once
    # Values that share a large offset are all near one round number, but not rounded to it.
    allowed = np.minimum(STORAGE_ERROR * np.abs(points), OFF_GRID * np.diff(points).min())
    grids = (Figures(digits, unit) for digits in range(1, MOST_FIGURES + 1))
    return next((own for own in grids if (abs(own.round(points) - points) <= allowed).all()), None)


def _uneven(points: Array, counts: Array) -> Uneven:
    """A repeated value reaches half way to its neighbors, unless that would bridge a hole."""
    gaps = np.diff(points)
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    widest = np.where(counts > 1, 2, 1) * np.minimum(below, above)
    lows, highs = points - np.minimum(below, widest) / 2, points + np.minimum(above, widest) / 2
    return Uneven(points, lows, highs)
