"""The averaged likelihood on cells of measurements, whose order says what is plausible.

A density that departs from another mostly does so smoothly: in location, then spread, then skew.
So the ratio is averaged over smooth tilts, as Neyman's smooth test would have it, with less
weight on the higher polynomials. With no manifold that is the test; with one it is a guard.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from raostat.core.arrays import Array, normalised, safe_log
from raostat.core.laws import Split
from raostat.inference.averaged import Mixture, against_null, between_samples, guarded
from raostat.inference.controls import Controls
from raostat.inference.guard import guard_against, guard_between
from raostat.inference.novelty import DEVIATIONS, unlike_controls
from raostat.inference.scoring import Scorer
from raostat.learning.cloud import Cloud
from raostat.models.cells.support import Cells
from raostat.models.simplex import Simplex

# By the number of variables: the highest polynomial, and the tilts of each of two kinds.
DEGREE = {1: 4, 2: 3, 3: 2}
TILTS = {1: 24, 2: 48, 3: 64}
STRENGTH = 8  # size * squared distance of a tilt
SMOOTH_SHARES = (0.03, 0.7)  # the least and the most, beside a manifold
ROUGH_SHARE = 0.05  # with none, for spikes and gaps


def smoothly_against(model: Any, null: Array, size: int, guard: bool) -> Scorer:
    """The one-sample statistic."""
    if not guard and not isinstance(model, Simplex):
        return against_null(model, null, size, guard)
    members = _tilted(null, _directions(model.support, null.tobytes()) * _step(size))
    smooth = _evenly((safe_log(members) - safe_log(null)).T)
    if not isinstance(model, Simplex):
        return _beside(model.cloud, against_null(model, null, size, guard), smooth)
    evaluate = guarded(smooth, guard_against(null, size), ROUGH_SHARE) if guard else smooth
    return Scorer(evaluate, is_likelihood_ratio=True)


def smoothly_between(model: Any, split: Split, guard: bool) -> Scorer:
    """The two-sample statistic: smooth log odds of belonging to the first sample."""
    if not guard and not isinstance(model, Simplex):
        return between_samples(model, split, guard)
    pool = normalised(split.pool)
    odds = 2 * np.arcsinh(_directions(model.support, pool.tobytes()) * _step(split.effective_size))
    odds -= (odds @ pool)[:, None]
    smooth = _evenly(odds.T - np.log1p(split.share * np.expm1(odds)) @ split.pool / split.total)
    if not isinstance(model, Simplex):
        return _beside(model.cloud, between_samples(model, split, guard), smooth)
    return Scorer(guarded(smooth, guard_between(split), ROUGH_SHARE) if guard else smooth)


def smoothly_unlike(model: Any, controls: Controls, size: int, guard: bool) -> Scorer:
    """Among controls: how far a sample's smooth scores lie from theirs, in their own spread."""
    if not guard and not isinstance(model, Simplex):
        return unlike_controls(model, controls, size, guard)
    table, cells = controls.reference, model.support
    weights = normalised(np.minimum(table.sizes, size))
    shares = normalised(table.values)
    contrasts, degrees = cells.contrasts(weights @ shares, DEGREE[cells.variables])
    scores, unit = shares @ contrasts.T, np.eye(len(contrasts))
    values, axes = np.linalg.eigh(
        scores.T * weights @ scores - unit * (weights @ (1 / table.sizes))
    )
    spread = (axes * (np.maximum(values, 0) + 1 / size)) @ axes.T
    # Each score is taken given the lower ones. An unusual sample has more variance in each.
    whitened = np.linalg.solve(np.linalg.cholesky(spread), contrasts).T
    extra = 2 * DEVIATIONS**2 * _variances(degrees)

    def smooth(counts: Array) -> Array:
        return (normalised(counts) @ whitened) ** 2 @ (extra / (1 + extra)) / 2 - offset

    offset = np.log1p(extra).sum() / 2
    if not isinstance(model, Simplex):
        return _beside(model.cloud, unlike_controls(model, controls, size, guard), smooth)
    if not guard:
        return Scorer(smooth)
    return Scorer(
        guarded(smooth, unlike_controls(model, controls, size, guard).evaluate, ROUGH_SHARE)
    )


def _beside(cloud: Cloud, scorer: Scorer, smooth: Callable[[Array], Array]) -> Scorer:
    """The less a reference shows above its noise, the more is left to smoothness alone."""
    spread = 4 * cloud.sketch.coordinates.var(axis=0).sum()
    share = np.clip(4 * cloud.error / max(spread, 1e-100), *SMOOTH_SHARES)
    return replace(scorer, evaluate=guarded(scorer.evaluate, smooth, float(share)))


def _evenly(slopes: Array) -> Mixture:
    return Mixture(slopes, np.full(slopes.shape[1], 1 / slopes.shape[1]))


def _step(size: float) -> float:
    return float(np.sqrt(min(STRENGTH / size, 2)) / 2)


def _tilted(masses: Array, steps: Array) -> Array:
    # Exponential near the centre, but polynomial far out, so that no tail cell takes everything.
    return normalised(masses * np.exp(2 * np.arcsinh(steps)))


@lru_cache(maxsize=16)
def _directions(cells: Cells, masses_bytes: bytes) -> Array:
    """Functions of unit variance: of the ranks for the middle, of normal scores for the tails."""
    masses, found = np.frombuffer(masses_bytes), []
    for tails, degree in ((1, DEGREE[cells.variables]), (5, 2)):
        contrasts, degrees = cells.contrasts(masses, degree, tails)
        found.append(_even_directions(tuple(degrees), TILTS[cells.variables] // 2) @ contrasts)
    return np.vstack([*found, *(-half for half in found)])


def _variances(degrees: Array) -> Array:
    """Shared out among the polynomials of each degree, and falling with it."""
    return 1 / degrees**2 / np.sqrt(np.bincount(degrees)[degrees])


@cache
def _even_directions(degrees: tuple[int, ...], count: int) -> Array:
    """Unit vectors that, with their opposites, stand for many drawn from the prior."""
    drawn = np.random.default_rng(0).standard_normal((40 * count, len(degrees)))
    drawn = _unit(drawn * np.sqrt(_variances(np.array(degrees, int))))
    centres = drawn[:count]
    for _ in range(5):  # Lloyd's algorithm
        cosines = drawn @ centres.T
        nearest = np.abs(cosines).argmax(axis=1)[:, None] == np.arange(count)
        centres = _unit((cosines * nearest).T @ drawn + 1e-9 * centres)
    return centres


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
