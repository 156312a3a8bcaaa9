"""Exact multinomial tails of statistics that are sums over categories.

Counts are independent Poisson variables given their total. So the categories are split in two,
each part's partial sums are listed by subtotal as far as the highest floor, and the lists are
joined. That takes about the square root of the work of visiting the acceptance region.
"""

import math
from typing import NamedTuple

import numpy as np

from raostat.core.arrays import Array
from raostat.inference.scoring import Term

# Counts rarer than exp(-depth) are left out. At a margin of this much beyond the smallest tail,
# they are under 1e-11 of it.
MARGIN = 28
DEEPEST = 745  # where probabilities underflow

# Rough seconds for one tabulated term, pair of a subtotal and a count, list entry and look-up.
CELL, PAIR, ENTRY, LOOK_UP = 4e-8, 2e-9, 2.5e-8, 5e-9
NEGLIGIBLE_SECONDS = 5e-3
MOST_ENTRIES = 2e7  # about 1 GiB
MOST_CATEGORIES = 5_000

_NO_CATEGORIES = (
    0,
    np.array([0, 2]),
    np.array([0, np.inf]),
    np.array([1.0, 0]),
    np.array([1.0, 0]),
)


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
            lambda *cells: 1.0 * np.isinf(term(*cells)), probabilities, total, np.ones(1), DEEPEST
        )
    return tails


def sum_tail_seconds(term: Term, probabilities: Array, total: int, floors: Array) -> float:
    """Roughly how long `sum_tail` takes on one core; infinite if it needs too much memory."""
    floors = floors[floors < np.inf]
    floors = np.unique(floors) if len(floors) > 1 else floors if len(floors) else np.ones(1)
    return _route(term, probabilities, total, floors, _first_depth(floors)).seconds


def _first_depth(floors: Array) -> float:
    """Enough for a statistic that is near chi-squared."""
    return min(MARGIN + 3 + max(float(floors[-1]), 0) / 2, DEEPEST)


def _finite_tails(term: Term, probabilities: Array, total: int, floors: Array) -> Array:
    depth = _first_depth(floors)
    tails = _tails(term, probabilities, total, floors, depth)
    needed = min(MARGIN - math.log(max(tails[-1], 5e-324)), DEEPEST)
    return tails if needed <= depth else _tails(term, probabilities, total, floors, needed)


def _window(mean: float, total: int, depth: float) -> tuple[int, int]:
    """The counts outside which each tail is under ``exp(-depth)``, by Bernstein's inequality."""
    spread = 2 * depth * mean
    high = mean + depth / 3 + math.sqrt(depth**2 / 9 + spread)
    return int(max(mean - math.sqrt(spread), 0)), int(min(high, total))


def _tails(term: Term, probabilities: Array, total: int, floors: Array, depth: float) -> Array:
    from raostat.core.outcome_kernels import count_weights
    from raostat.inference.sum_join import extended, joined

    order = probabilities.argsort(kind="stable")
    rates = max(total, 1) * probabilities[order]
    means = rates.tolist()
    firsts, bounds = [], [0]
    for mean in means:
        low, high = _window(mean, total, depth)
        firsts.append(low)
        bounds.append(bounds[-1] + high - low + 1)
    lows, starts = np.array(firsts), np.array(bounds)
    ranks = np.arange(len(order)).repeat(starts[1:] - starts[:-1])
    terms = term(np.arange(float(bounds[-1])) - (starts[:-1] - lows)[ranks], order[ranks])
    # With every term starting from 0, a partial sum that reaches a floor stays there.
    least = np.minimum.reduceat(terms, starts[:-1])
    terms, goals = terms - least[ranks], floors - least.sum()
    chances = count_weights(rates, 0.0, lows, starts)

    split = _route(term, probabilities, total, floors, depth).split
    sides, cap = [], float(goals[-1])
    for part in (range(split), range(split, len(order) - 1)):
        side, mean = _NO_CATEGORIES, 0.0
        for rank in part:
            own, mean = slice(bounds[rank], bounds[rank + 1]), mean + means[rank]
            window = _window(mean, total, depth)
            side = extended(side, firsts[rank], terms[own], chances[own], *window, cap)
        sides.append(side)
    return joined(*sides, total - firsts[-1], terms[bounds[-2] :], chances[bounds[-2] :], goals)


def _route(term: Term, probabilities: Array, total: int, floors: Array, depth: float) -> _Route:
    """The cheapest split. The more floors there are, the more goes to the side they share."""
    width = len(probabilities)
    if width > MOST_CATEGORIES:
        return _Route(width // 2, np.inf)
    if width <= 16:
        entries = math.comb(total + width // 2, width // 2)
        look_ups = len(floors) * math.comb(total + (width + 1) // 2, (width + 1) // 2)
        if (unpruned := 2 * ENTRY * entries + LOOK_UP * look_ups) < NEGLIGIBLE_SECONDS:
            return _Route(width // 2, unpruned)

    order = probabilities.argsort(kind="stable")
    means = total * probabilities[order]
    windows = np.array([_window(mean, total, depth) for mean in means.tolist()])
    spans = windows[:, 1] - windows[:, 0] + 1.0
    if spans.sum() > MOST_ENTRIES / 2:
        return _Route(width // 2, np.inf)
    strides = np.ceil(spans / 48)[:, None]
    counts = windows[:, :1] + strides * np.arange(min(48, total + 1))
    terms = term(np.minimum(counts, total), order[:, None])
    least = terms.min(axis=1, keepdims=True)
    terms = np.where(counts <= windows[:, 1:], terms - least, np.inf)
    caps = np.maximum(np.array([floors[-1], floors[len(floors) // 2 :].mean()]) - least.sum(), 1e-3)

    # How many count vectors have a partial sum under a cap, by the saddle point approximation.
    tilts = np.array([1e-3, 0.5, 1, 2, 3, 4.5, 7, 12, 24, 48])[:, None, None]
    logs = np.log(np.exp(-(tilts / caps[:, None])[..., None] * terms).sum(axis=-1) * strides.T)
    logs = np.concatenate([np.zeros((len(tilts), 2, 1)), logs.cumsum(axis=-1)], axis=-1)
    factors = tilts - np.log1p(2 * np.pi * tilts) / 2
    uncapped = np.append(0, np.log1p(total / np.arange(1, width + 1)).cumsum())

    def vectors(cap: int, start: Array | int, stop: Array | int) -> Array:
        within = logs[:, cap, np.atleast_1d(stop)] - logs[:, cap, np.atleast_1d(start)]
        return np.exp(
            np.minimum((factors[:, 0] + within).min(axis=0), uncapped[stop - start]).clip(0, 300)
        )

    splits = np.arange(width)
    subtotals = min(total + 1, math.sqrt((spans**2).sum())) if width > 2 else 1
    searched, walked = vectors(0, 0, splits), vectors(0, splits, width - 1)
    look_ups = vectors(1, splits, width)
    sorted_entries = searched.cumsum() + walked[::-1].cumsum()[::-1]
    if width > 2 and (step := _lattice_step(term, probabilities)):
        inside = (terms[0] < caps[0]).sum() * strides[0, 0]
        most = min(total + 1, inside * math.sqrt(width)) * (caps[0] / step + 1)
        searched, walked = np.minimum(searched, most), np.minimum(walked, most)
        look_ups = np.minimum(look_ups, most * inside / 3)
        sorted_entries = np.minimum(sorted_entries, width * most * inside / 6)
    seconds = ENTRY * sorted_entries + LOOK_UP * len(floors) * look_ups
    seconds[searched + walked > MOST_ENTRIES] = np.inf
    split = max(int(seconds.argmin()), min(1, width - 1))
    return _Route(
        split, float(seconds[split] + CELL * spans.sum() + PAIR * subtotals * spans[2:].sum())
    )


def _lattice_step(term: Term, probabilities: Array) -> float:
    """The spacing of the sums of one subtotal, if all terms are one parabola; otherwise 0."""
    if np.ptp(probabilities) > 0:
        return 0.0
    bends = np.diff(term(np.arange(1.0, 5), np.zeros(4, np.intp)), 2)
    return float(bends[0]) if abs(bends[1] - bends[0]) < 1e-6 * bends[0] else 0.0
