"""Where to cut: evenly in the pooled normal scores, so that cells refine towards the tails."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import NormalDist

import numpy as np

from raostat.data.distributions import Distribution
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_VARIABLES
from raostat.spaces.rounding.inference import distinct_values

# By the number of variables: cuts along each, the most after refining, and the outermost score.
CUTS = {1: 35, 2: 15, 3: 7}
MOST_CUTS = {1: 511, 2: 31, 3: 11}
OUTER_SCORE = {1: 3.5, 2: 2.6, 3: 1.8}
# More cuts mark off the extreme tails. A null of one variable has them at these scores; several
# variables, whose cells stop short, at a score that a pool can show, or 10 values in.
FAR_SCORES, FAR_SHARE, FAR_COUNT = (4.8, 6.5), 5e-4, 10
MOST_TAIL = 0.05  # the share of the values beyond which a tail is part of the body
# Outliers are detached by a gap this many times the span of the values next in (Dixon's ratio).
# In an exponential tail, five values are that far out in 1% of samples.
DETACHED = 1.5
MOST_DETACHED = 50  # values in one cell; a larger group may have a shape to compare
# More distributions or observations than these would not move the edges.
MOST_DISTRIBUTIONS = 48
MOST_OBSERVATIONS = 2**20
EDGE_DRAWS = 2**14

Edges = tuple[Array, ...]
normal_cdf = np.vectorize(NormalDist().cdf, otypes=[float])
normal_score = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def check_variables(variables: int, name: str) -> None:
    """Refuse more variables than a grid of cells can follow."""
    if not 1 <= variables <= MAX_VARIABLES:
        raise InputError(
            f"There are {variables} measured variables in {name}, but densities are estimated "
            f"for at most {MAX_VARIABLES}. For more, pass samples as Records (--records), or use a "
            "parametric family such as families.MultivariateNormal()."
        )


def edges_of_samples(
    samples: Sequence[Array], fineness: float | None = None, reference: bool = False
) -> Edges:
    """Edges that lie between recorded values, for samples of shape (n,) or (n, variables).

    With a ``fineness``, they depend only on the pool, not on which sample holds which value.
    A ``reference`` has end cells beyond all its values, for the outliers of samples yet to come.
    """
    pool = np.concatenate(samples)
    pool = pool.reshape(len(pool), -1)
    owners = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    kept = slice(None)
    if fineness is None and len(pool) > MOST_OBSERVATIONS:
        kept = slice(None, None, -(-len(pool) // MOST_OBSERVATIONS))
    edges = []
    for column in pool[kept].T:
        points, counts = distinct_values(column)
        own = fineness or _fineness(column, None, owners[kept])
        cuts = _cut(points, counts, pool.shape[1], own, reference)
        if fineness == 1:  # among many pairs, a detached group may be a whole pair
            cuts = -_detaching(-_detaching(cuts, points, counts)[::-1], -points[::-1], counts[::-1])
        edges.append(np.unique(cuts))
    return tuple(edges)


def edges_of_distributions(members: Sequence[Distribution], reference: bool = False) -> Edges:
    """Edges for the even mixture of some distributions."""
    variables = members[0].variables
    check_variables(variables, f"{members[0].name}, {members[0].description}")
    for member in members:
        if member.variables != variables:
            raise InputError(
                f"Expected {variables} measured variables in {member.name}, not {member.variables}."
            )
    rng = np.random.default_rng(0)
    members = [members[index] for index in rng.permutation(len(members))[:MOST_DISTRIBUTIONS]]
    if variables > 1:
        draws = max(EDGE_DRAWS // len(members), 1024)
        return edges_of_samples([member.draw(draws, rng) for member in members], None, reference)
    # Each is stood in for by the middles of slices of its own normal scores.
    levels = normal_cdf(np.linspace(-4, 4, 161))
    values = np.concatenate([member.quantiles(levels[1::2]) for member in members])
    weights = np.tile(np.diff(levels[::2]), len(members))
    owners = np.arange(len(values)) // len(levels[1::2])
    finite = np.isfinite(values)
    values, weights, owners = values[finite], weights[finite], owners[finite]
    fineness = _fineness(values, weights, owners) if len(members) > 1 else 1
    points, places = np.unique(values, return_inverse=True)
    cuts = _cut(points, np.bincount(places, weights), 1, fineness, reference)
    least, most = members[0].bounds()
    for score in FAR_SCORES if len(members) == 1 else ():
        with suppress(InputError):  # a numerical cdf may not be invertible so far out
            low, high = members[0].quantiles(normal_cdf([-score, score]))
            cuts = np.r_[
                [low] * int(least < low < cuts[0]), cuts, [high] * int(cuts[-1] < high < most)
            ]
    return (cuts,)


def _cut(distinct: Array, masses: Array, variables: int, fineness: float, reference: bool) -> Array:
    """The gaps between values that lie nearest to evenly spaced normal scores.

    ``masses`` are whole numbers if they count observations.
    """
    if len(distinct) == 1:
        return np.array([np.nextafter(distinct[0], -np.inf), distinct[0]])
    gaps = np.arange(len(distinct) - 1)
    count = min(round(CUTS[variables] * fineness), MOST_CUTS[variables])
    if len(gaps) > count:
        reach = OUTER_SCORE[variables] + np.log(count / CUTS[variables]) / 3
        if masses.dtype.kind == "i":
            reach = min(reach, -float(normal_score(1.5 / masses.sum())))
        levels = normal_cdf(np.linspace(-reach, reach, count))
        far = max(FAR_SHARE, FAR_COUNT / masses.sum())
        if variables > 1 and not reference and far < levels[0] / 2:
            levels = np.append(levels, [far, 1 - far])
        shares = np.cumsum(masses)[:-1] / masses.sum()
        gaps = np.unique(np.rint(np.interp(levels, shares, gaps)).astype(int))
    low, high, ends = distinct[gaps], distinct[gaps + 1], distinct[[0, -1]]
    # Just off the middle, where another sample's rounded value could fall on either side.
    cuts = (0.501 * low + 0.499 * high).clip(low, np.nextafter(high, low))
    return np.union1d(cuts, ends + (ends - cuts[[0, -1]]) / 4) if reference else cuts


def _detaching(cuts: Array, points: Array, counts: Array) -> Array:
    """The cuts, but with an empty cell before any detached group of high outliers."""
    beyond = counts[::-1].cumsum()[::-1][1:]
    gaps = np.flatnonzero((beyond >= 3) & (beyond <= MOST_TAIL * counts.sum()))
    gaps = gaps[gaps >= 5]
    # The span is of as many values as lie beyond the gap, or of five different ones.
    inner = np.minimum(gaps - 5, (-beyond).searchsorted(-2 * beyond[gaps]))
    ratios = (points[gaps + 1] - points[gaps]) / (points[gaps] - points[inner])
    if not len(gaps) or ratios.max() < DETACHED:
        return cuts
    gap = gaps[ratios.argmax()]
    low, high = points[gap : gap + 2]
    kept = (cuts < low) | ((cuts >= high) & (beyond[gap] > MOST_DETACHED))
    return np.sort(np.append(cuts[kept], low + (high - low) * np.array([0.1, 0.9])))


def _fineness(values: Array, weights: Array | None, owners: Array) -> float:
    """How many times wider the pool is than its members, each of which needs enough cells."""
    weights = np.ones(len(values)) if weights is None else weights
    places = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(places, weights)
    ranks = (np.cumsum(masses) - masses / 2)[places] / masses.sum()
    totals = np.maximum(np.bincount(owners, weights), TINY)
    means = np.bincount(owners, weights * ranks) / totals
    within = weights @ (ranks - means[owners]) ** 2
    freedom = 1 - np.count_nonzero(totals > TINY) / len(values)
    overall = weights @ (ranks - 0.5) ** 2
    return float(max(1, np.sqrt(overall * freedom / max(within, 1e-9)) / 1.25))
