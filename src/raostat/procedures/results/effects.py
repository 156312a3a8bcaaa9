"""Effect sizes less their sampling noise, with intervals.

Noise adds to a distance: n times its square is close to noncentral chi-squared, on as many degrees
of freedom as the fit has. The noncentrality is n times the square of the true distance.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from raostat.calibration.noncentral import root_noncentrality
from raostat.geometry.sphere import arc_length
from raostat.models.base import Model, Points
from raostat.runtime.arrays import TINY, Array
from raostat.spaces.base import SampleSpace

CONFIDENCE, SCORE = 0.95, 1.96
STRETCH = 0.1  # the relative error of lengths on a learnt map
# Estimates of the root of a Poisson mean from counts of 0, 1 and 2; beyond, sqrt(x + 1/4) serves.
# None is unbiased. The first never errs upwards, and the second never downwards, by over 0.01.
UNDER, OVER = (0, 1.36, 1.42), (0.2, 1.29, 1.44)
FINER = 3  # times as many ranges for an upper limit: with 2, a tenfold spread is missed too often
MOST_TABULATED = 40  # a mean or a pool past which those counts no longer matter


def effect_sizes(
    model: Model, points: list[Points], sizes: Sequence[Array], dim: int, unvaried: Sequence[Array]
) -> Array:
    """Each sample's estimate, lower limit and upper limit, shape (count, 3).

    ``points`` are the samples' fits and their baselines. ``sizes`` are those of the samples and,
    if the baseline is a fit too, of the others. ``unvaried`` says of each whether all its
    observations are the same.
    """
    fits, baseline = points
    if (shares := model.as_shares(fits)) is not None:
        (first, worth), (second, _) = shares, model.as_shares(baseline)  # type: ignore[misc]
        chords = _over_cells(model.space, first, second, [own * worth for own in sizes])
        return np.sqrt(worth) * arc_length(chords.clip(max=np.sqrt(8)))
    distance, error = model.effect_size(fits, baseline), model.tolerance.overall
    freedom = np.maximum(model.fitted_freedom(fits, dim), 1) * np.ones(len(sizes[0]))
    # As in Student's t, a few observations go to fitting the spread.
    size = _effective([np.maximum(own - 2 * np.sqrt(freedom - 1), own / 4) for own in sizes])
    with np.errstate(invalid="ignore"):
        value = size * distance**2
        # On an edge of the model noise adds less, so the upper limit counts on little of it.
        low, high = _limits(value, freedom, value + (freedom - 2).clip(0), freedom) / np.sqrt(size)
    # All zeros have a chance of 2.5% at a mean of 3.69, which is twice `SCORE` from them.
    low = (low - SCORE * np.max(unvaried / np.sqrt(sizes), axis=0)).clip(0)
    found = np.column_stack([np.sqrt((value - freedom).clip(0) / size), low, high])
    if error:
        found[:, 1] = np.sqrt((low**2 - error**2).clip(0)) * (1 - STRETCH)
        # Chords cut across wide gaps.
        found[:, 2] = np.hypot(high, error) * (1 + STRETCH + error**2)
    # A fit on an edge that is infinitely far away says nothing of how far the truth is.
    return np.where(np.isinf(distance)[:, None], [np.inf, 0, np.inf], found)


def _effective(sizes: Sequence[Array]) -> Array:
    return 1 / np.sum(1 / np.array(sizes), axis=0)


def _limits(least: Array, freedom: Array, most: Array, most_freedom: Array) -> Array:
    """Of the root noncentrality. A sample that fits better than chance gets no lower upper one."""
    values = np.array([least, np.maximum(most, most_freedom)])
    return root_noncentrality(values, np.array([freedom, most_freedom]), np.c_[[SCORE, -SCORE]])


def _over_cells(space: SampleSpace, first: Array, second: Array, sizes: list[Array]) -> Array:
    """`_between_shares`, without the fine cells that would mostly show which happen to be empty."""
    masses, size = np.broadcast_to(second, first.shape), _effective(sizes)
    if len(sizes) > 1:
        masses = first * sizes[0][:, None] + second * sizes[1][:, None]
    coarse, fine = (space.merged(masses, own * size, first, second) for own in (1, FINER))
    chords = _between_shares(coarse[0], coarse[1], sizes)
    if fine[0] is not coarse[0]:  # merging hides some distance, which the upper limit must count
        chords[:, 2] = np.maximum(chords[:, 2], _between_shares(fine[0], fine[1], sizes)[:, 2])
    return chords


def _between_shares(first: Array, second: Array, sizes: list[Array]) -> Array:
    """Hellinger distances, ``sqrt(8 - 8 sum sqrt(p q))``, from estimates of each root.

    Rare categories bias any such estimate, so each limit uses one that errs to its own side.
    """
    totals = [own[:, None] for own in sizes]
    size, counts = _effective(sizes), np.rint(first * totals[0])
    if len(sizes) == 1:
        expected = other = second * totals[0]
        partners = [np.sqrt(expected)] * 2
        scale, bias = sizes[0], _bias_at(expected)
    else:
        other = np.rint(second * totals[1])
        pool, share = counts + other, totals[0] / sum(totals)
        expected = pool * np.minimum(share, 1 - share)
        partners = [_roots(other, UNDER), _roots(other, OVER, pool * (1 - share))]
        scale, bias = np.sqrt(sizes[0] * sizes[1]), _bias_in_pool(pool, share)
    own = _roots(counts, UNDER), _roots(counts, OVER, pool * share if len(sizes) > 1 else expected)
    # Sums of the shares stand in for 1, as rounding a count must not pass for a distance.
    whole = 4 * (counts.sum(axis=1) / sizes[0] + other.sum(axis=1) / sizes[-1])
    whole += 1 / size  # a fixed total takes away one Poisson count's noise
    most, least = (
        whole - 8 * np.einsum("ij,ij->i", a, b) / scale for a, b in zip(own, partners, strict=True)
    )
    middle = most - 8 * bias.sum(axis=1) / scale
    freedom = (np.count_nonzero(expected, axis=1) - 1).clip(1)
    # Counts with a mean of a few vary more, on the scale of roots, than the limit says.
    variances = np.interp(np.sqrt(expected), *_poisson_tables()[::2]).sum(axis=1)
    unit = np.sqrt(variances / (2 * freedom + 2)).clip(1) / size
    low, high = _limits(
        np.minimum(least, middle) / unit + freedom,
        freedom,
        np.maximum(most, middle) / unit + freedom,
        freedom,
    ) * np.sqrt(unit)
    return np.column_stack([np.sqrt(middle.clip(0)).clip(low, high), low, high])


def _roots(counts: Array, small: tuple[float, ...], usual: Array | None = None) -> Array:
    roots = np.where(
        counts < 3, np.take(small, counts.clip(max=2).astype(int)), np.sqrt(counts + 0.25)
    )
    if usual is None:
        return roots
    # Where a count is usually all but 0, the root's tangent there is a closer bound from above.
    zero = np.minimum(np.sqrt(usual) / 2, small[0])
    one = np.where(zero < small[0], zero + 1 / (4 * np.maximum(zero, 1e-3)), small[1])
    return np.where(counts == 0, zero, np.where((counts == 1) & (usual > 0), one, roots))


def _bias_at(means: Array) -> Array:
    """What ``sqrt(mean)`` times the estimate from `UNDER` falls short of the mean."""
    return np.interp(np.sqrt(means), *_poisson_tables()[:2], right=0)


@cache
def _poisson_tables() -> tuple[Array, Array, Array]:
    """Roots of means; `_bias_at` each; and the variance of its term of n times the square."""
    roots, counts = np.linspace(0, 2.5, 500) ** 2, np.arange(3 * MOST_TABULATED)
    chances = poisson_chances(roots**2, counts)
    terms = 4 * (counts + roots[:, None] ** 2 - 2 * roots[:, None] * _roots(counts, UNDER))
    mean, square = ((chances * terms**power).sum(axis=1) for power in (1, 2))
    return roots, mean / 8, square - mean**2


def poisson_chances(means: Array, counts: Array) -> Array:
    """Shape (means, counts), for counts from 0 up."""
    logs = np.log(np.maximum(means[:, None], TINY) / counts.clip(1)) * (counts > 0)
    return np.exp(logs.cumsum(axis=1) - means[:, None])


def _bias_in_pool(pool: Array, share: Array) -> Array:
    """The same for the product of two estimates, when a pool is split at random."""
    # Shares are rounded on the scale of log odds, so that a screen needs few tables.
    odds, back = np.unique(np.log(share / (1 - share)).round(1), return_inverse=True)
    tables = np.array([_binomial_shortfalls(own) for own in odds.tolist()])
    return tables[back.reshape(-1, 1), pool.clip(max=tables.shape[1] - 1).astype(int)]


@cache
def _binomial_shortfalls(log_odds: float) -> Array:
    share, counts = 1 / (1 + np.exp(abs(log_odds))), np.arange(25 * MOST_TABULATED)
    roots, chances, found = _roots(counts, UNDER), np.ones(1), np.zeros(len(counts))
    for pool in range(1, min(int(MOST_TABULATED / 4 / share), len(counts) - 1)):
        chances = np.convolve(chances, [1 - share, share])
        product = chances @ (roots[: pool + 1] * roots[pool::-1])
        found[pool] = pool * np.sqrt(share * (1 - share)) - product
    return found
