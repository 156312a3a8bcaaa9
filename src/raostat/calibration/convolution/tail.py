"""Exact multinomial tails of statistics that are sums over categories.

Counts are independent Poisson variables given their total. So the categories are split in two,
each part's partial sums are listed by subtotal as far as the highest floor, and the lists are
joined. That takes about the square root of the work of visiting the acceptance region.
"""

import math
from typing import NamedTuple

import numpy as np

from raostat.calibration.convolution.join import cells, meet, windows
from raostat.laws.outcome_kernels import count_weights
from raostat.runtime.arrays import Array
from raostat.statistics.base import Term

# Counts rarer than exp(-depth) are left out. At a margin of this much beyond the smallest tail,
# they are under 1e-11 of it.
SPARE_DEPTH = 28
UNDERFLOW = 745.0  # where probabilities underflow

# Rough seconds for one tabulated term, pair of a subtotal and a count, list entry and look-up.
CELL, PAIR, LISTING, LOOK_UP = 4e-8, 1.5e-9, 3.5e-8, 6e-9
NEGLIGIBLE_SECONDS = 5e-3  # not worth searching for a better split
MOST_ENTRIES = 2e7  # about 1 GiB
MOST_JOINED = 5_000  # categories: past this, even the estimate of the time is slow
SAMPLED_COUNTS = 48  # of each category, enough for that estimate
# Exponential tilts among which a saddle point is sought.
SADDLES = np.array([1e-3, 0.5, 1, 2, 3, 4.5, 7, 12, 24, 48])[:, None]


class _Route(NamedTuple):
    split: int  # how many of the rarest categories make the side that is searched
    seconds: float


def sum_tail(term: Term, probabilities: Array, total: int, floors: Array) -> Array:
    """``P(sum_j term(X_j, j) >= floor)`` for each floor, where ``X`` is multinomial.

    Args:
        term: Elementwise in counts and category indices. It may be infinite at a count of 0.
        probabilities: All positive, shape (k,).
        total: The number of observations.
        floors: Shape (m,), with any tolerance for ties already applied.
    """
    if len(floors) == 1 and floors[0] < np.inf:
        return _finite_tails(term, probabilities, total, floors)
    tails, finite = np.zeros(len(floors)), floors < np.inf
    if finite.any():
        distinct, positions = np.unique(floors[finite], return_inverse=True)
        tails[finite] = _finite_tails(term, probabilities, total, distinct)[positions]
    width = len(probabilities)
    if not finite.all() and np.isinf(term(np.zeros(width), np.arange(width))).any():
        tails[~finite] = _tails(
            lambda *cell: 1.0 * np.isinf(term(*cell)),
            probabilities,
            total,
            np.ones(1),
            UNDERFLOW,
        )
    return tails


def sum_tail_seconds(term: Term, probabilities: Array, total: int, floors: Array) -> float:
    """Roughly how long `sum_tail` takes on one core; infinite if it needs too much memory."""
    floors = floors[floors < np.inf]
    floors = np.unique(floors) if len(floors) > 1 else floors if len(floors) else np.ones(1)
    return _route(term, probabilities, total, floors, _first_depth(floors)).seconds


def _first_depth(floors: Array) -> float:
    """Enough for a statistic that is near chi-squared."""
    return min(SPARE_DEPTH + 3 + max(float(floors[-1]), 0) / 2, UNDERFLOW)


def _finite_tails(term: Term, probabilities: Array, total: int, floors: Array) -> Array:
    depth = _first_depth(floors)
    tails = _tails(term, probabilities, total, floors, depth)
    needed = min(SPARE_DEPTH - math.log(max(tails[-1], 5e-324)), UNDERFLOW)
    return tails if needed <= depth else _tails(term, probabilities, total, floors, needed)


def _tails(term: Term, probabilities: Array, total: int, floors: Array, depth: float) -> Array:
    order = probabilities.argsort(kind="stable")
    means = max(total, 1) * probabilities[order]
    firsts, starts = windows(means, total, depth)
    terms = np.array(term(*cells(firsts, starts, order)), float)
    table = (means, firsts, starts, terms, count_weights(means, 0.0, firsts, starts))
    split = _route(term, probabilities, total, floors, depth).split
    return meet(table, total, depth, split, np.array(floors, float))


def _route(term: Term, probabilities: Array, total: int, floors: Array, depth: float) -> _Route:
    """The cheapest split. The more floors there are, the more goes to the side they share."""
    width = len(probabilities)
    if width > MOST_JOINED:
        return _Route(width // 2, np.inf)
    if width <= 16:
        entries = math.comb(total + width // 2, width // 2)
        visits = len(floors) * math.comb(total + (width + 1) // 2, (width + 1) // 2)
        if (unpruned := 2 * LISTING * entries + LOOK_UP * visits) < NEGLIGIBLE_SECONDS:
            return _Route(width // 2, unpruned)

    order = probabilities.argsort(kind="stable")
    firsts, starts = windows(total * probabilities[order], total, depth)
    if starts[-1] > MOST_ENTRIES / 2:
        return _Route(width // 2, np.inf)
    spans = np.diff(starts)[:, None]
    strides = np.ceil(spans / SAMPLED_COUNTS)
    steps = strides * np.arange(min(SAMPLED_COUNTS, total + 1))
    terms = term(np.minimum(firsts[:, None] + steps, total), order[:, None])
    least = terms.min(axis=1, keepdims=True)
    terms = np.where(steps < spans, terms - least, np.inf)
    cap, typical = (max(floor - least.sum(), 1e-3) for floor in (floors[-1], floors.mean()))

    searched, walked, look_ups = _vectors_under(cap, terms, strides, total)
    if len(floors) > 1:
        look_ups = 2 * len(floors) * _vectors_under(typical, terms, strides, total)[2]
    merged = searched.cumsum() + walked[::-1].cumsum()[::-1]
    if width > 2 and (step := _lattice_step(term, probabilities)):
        runs = (terms[0] < cap).sum() * strides[0, 0]
        most = min(total + 1, runs * math.sqrt(width)) * (cap / step + 1)
        searched, walked = np.minimum(searched, most), np.minimum(walked, most)
        look_ups = np.minimum(look_ups, len(floors) * most * runs / 3)
        merged = np.minimum(merged, width * most * runs / 6)
    seconds = LISTING * merged + LOOK_UP * look_ups
    seconds[searched + walked > MOST_ENTRIES] = np.inf
    split = max(int(seconds.argmin()), min(1, width - 1))
    pairs = min(total + 1, math.hypot(*spans[:, 0])) * spans[2:].sum()
    return _Route(split, float(seconds[split] + CELL * starts[-1] + PAIR * pairs))


def _vectors_under(cap: float, terms: Array, strides: Array, total: int) -> tuple[Array, ...]:
    """About how many count vectors keep a partial sum under ``cap``, by the saddle point.

    For each split: over the categories before it, after it but for the last, and after it.
    """
    sums = np.log(np.exp(-SADDLES[:, None] / cap * terms).sum(axis=-1) * strides.T)
    through = sums.cumsum(axis=1)
    before = through - sums
    splits = np.arange(len(terms))
    unpruned = np.append(0, np.log1p(total / (splits + 1)).cumsum())

    def vectors(logs: Array, widths: Array) -> Array:
        pruned = (logs + SADDLES - np.log1p(2 * np.pi * SADDLES) / 2).min(axis=0)
        return np.exp(np.minimum(pruned, unpruned[widths]).clip(0, 300))

    return (
        vectors(before, splits),
        vectors(before[:, -1:] - before, splits[::-1]),
        vectors(through[:, -1:] - before, splits[::-1] + 1),
    )


def _lattice_step(term: Term, probabilities: Array) -> float:
    """The spacing of the sums of one subtotal, if all terms are one parabola; otherwise 0."""
    if np.ptp(probabilities) > 0:
        return 0.0
    bends = np.diff(term(np.arange(1.0, 5), np.zeros(4, np.intp)), 2)
    return float(bends[0]) if abs(bends[1] - bends[0]) < 1e-6 * bends[0] else 0.0
