"""Estimates that wild observations do not move, and that sparse data do not bias.

Beran's estimate is the member nearest to a density estimate. Where that has gaps, as with thin
counts, long tails or several variables, the nearest member is too narrow. The likeliest member
without the wild observations (Gervini and Yohai, 2002) has no such bias, but resists only those
that are far out. So the second is taken, unless the first is sound and plainly disagrees with it.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from raostat.models.families.family import Family
from raostat.models.families.fitting import bulk
from raostat.models.families.intervals import EDGE_MARGIN
from raostat.models.families.kernel_density import beyond_reach
from raostat.models.families.product import Product
from raostat.models.submodels.submodel import Submodel
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.runtime.errors import ConvergenceError

FALSE_ALARMS = 0.002  # the chance that a clean sample loses anything
THIN, FEW = 5, 3  # so few cells of under this count move Beran's estimate by a fifth of an error
MOST_ROUNDS = 20  # of setting aside and refitting, which takes two or three
FILLS = 5  # in each round; each shrinks a wild cell's effect by its share of the information
MEMBER_DRAWS = 2_000  # from a member, to find how unlikely its observations get
# Gaps between the two estimates, in standard errors. A bias of the first still covers 0.945, and
# clean samples seldom reach the second.
HARMLESS_GAP, PLAIN_GAP = 0.2, 2.0


def robust_estimate(model: Any, samples: Array) -> Array:
    """Within a family or a submodel, shape (count, parameters)."""
    if isinstance(model, Product):
        return np.hstack([robust_estimate(f, samples[..., at]) for at, _, f, _ in model.parts()])
    if isinstance(model, Submodel):
        points, sizes = model.minimum_hellinger(samples), samples.sum(axis=1)
        others, sound = points.copy(), (samples < THIN).sum(axis=1) <= FEW
        if not sound.all():
            others[~sound] = _without_wild_cells(model, samples[~sound], points[~sound])
    else:
        vectors, sizes = model.takes_vectors, samples.shape[1]
        points = _rough(model, samples)
        pairs = list(zip(samples, points, strict=True))
        others = np.array([_without_wild_values(model, *pair) for pair in pairs])
        if vectors:
            return others
        sound = np.array([_is_sound(model, *pair) for pair in pairs])
    with np.errstate(all="ignore"):
        gaps = np.sqrt(sizes) * model.hellinger_distance(others, points)
    # A search only nears an edge, as for counts that are all 0, where the other is exact.
    harmless = (gaps < HARMLESS_GAP) & (gaps > 2 * np.sqrt(sizes * EDGE_MARGIN))
    return np.where((harmless | (sound & (gaps > PLAIN_GAP)))[:, None], points, others)


def _rough(family: Family, samples: Array) -> Array:
    """Beran's estimate; or the fit of the bulk, for vectors and for samples too small for it."""
    if not family.takes_vectors:
        with suppress(ConvergenceError):
            return family.minimum_hellinger(samples)
    return family.maximum_likelihood(bulk(samples))


def _is_sound(family: Any, sample: Array, point: Array) -> bool:
    """Whether the density estimate behind Beran's has no gaps."""
    copies = np.unique(sample, return_counts=True)[1]
    if family.discrete:
        return (copies < THIN).sum() <= min(FEW, len(copies) // 2, len(copies) - 2)
    drawn = family.draw(point, (MEMBER_DRAWS,), np.random.default_rng(0))
    return 2 * copies.max() <= len(sample) and not beyond_reach(drawn, family.values)


def _without_wild_cells(model: Submodel, counts: Array, points: Array) -> Array:
    from scipy.special import gammainc

    points, wild, rows = points.copy(), np.zeros(counts.shape, bool), np.arange(len(counts))
    for turn in range(MOST_ROUNDS):
        own, shares = counts[rows], model.probabilities(points[rows])
        expected = shares * _total(own, shares, wild[rows])
        # With one more, so that a profile which the start left out can come back.
        found = gammainc(own, expected + 1) < FALSE_ALARMS / counts.shape[1]
        found &= (own * ~found).any(axis=1, keepdims=True) & (wild[rows] | (turn < 2))
        moving = (found != wild[rows]).any(axis=1) | (turn == 0)
        wild[rows], rows = found, rows[moving]
        some = rows
        for _ in range(FILLS):
            if not len(some):
                break
            own, shares = counts[some], model.probabilities(points[some])
            filled = np.where(wild[some], shares * _total(own, shares, wild[some]), own)
            points[some] = model.maximum_likelihood(normalised(filled))
            some = some[wild[some].any(axis=1)]
        if not len(rows):
            break
    return points


def _total(counts: Array, shares: Array, wild: Array) -> Array:
    """The number of observations that the tame cells stand for."""
    kept = (shares * ~wild).sum(axis=1, keepdims=True)
    return (counts * ~wild).sum(axis=1, keepdims=True) / np.maximum(kept, np.sqrt(TINY))


def _without_wild_values(family: Family, sample: Array, point: Array) -> Array:
    kept = np.zeros(len(sample), bool)
    if family.discrete and sample.ndim == 1:
        # From an edge, as where nearly all counts are 0, even a 2 would be wild.
        gaps = np.abs(sample - np.median(sample))
        if (
            np.ptp(family.draw(point, (MEMBER_DRAWS,), np.random.default_rng(0))) == 0
            and gaps.any()
        ):
            point = family.maximum_likelihood(sample[gaps <= gaps[gaps > 0].min()][None])[0]
    for _ in range(MOST_ROUNDS):
        drawn = family.draw(point, (MEMBER_DRAWS,), np.random.default_rng(0))
        with np.errstate(all="ignore"):
            own, seen = (family.log_densities(x[None], point[None])[0] for x in (drawn, sample))
        # A log density's lower tail is close to exponential, so it can be extrapolated.
        middle, rare = np.quantile(own, [0.5, 0.005])
        fall = max((middle - rare) / np.log(100), 1)
        floor = rare - fall * np.log(0.005 * len(sample) / FALSE_ALARMS)
        # The nearer half stays, and what has once been let in. A start on the edge rules out none.
        unjudged = ~np.isfinite(seen) & (family.discrete and not kept.any())
        tame = kept | unjudged | ~(seen < min(floor, np.median(seen)))
        tame |= not family.discrete and (sample[tame] == sample[tame][0]).all()
        if (tame == kept).all():
            break
        kept, point = tame, family.maximum_likelihood(sample[tame][None])[0]
    return point
