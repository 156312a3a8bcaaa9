"""The averaged likelihood on cells of measurements, whose order says what is plausible.

A density that departs from another mostly does so smoothly: in location, then spread, then skew.
So the ratio is averaged over smooth tilts, as Neyman's smooth test would have it, with less
weight on the higher polynomials. With no manifold that is the test; with one it is a guard.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from raostat.laws.samples import Split
from raostat.learning.denoised import Denoised
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, normalised, safe_log
from raostat.spaces.cells.tilts import DEGREE, prior_variances
from raostat.statistics.averaged import Mixture, against_null, between_samples, guarded
from raostat.statistics.base import Scorer
from raostat.statistics.controls import Controls
from raostat.statistics.guard import guard_against, guard_between
from raostat.statistics.novelty import DEVIATIONS, unlike_controls

SMOOTH_SHARES = (0.03, 0.7)  # the least and the most, beside a manifold
ROUGH_SHARE = 0.05  # with none, for spikes and gaps


def smoothly_against(model: Any, null: Array, size: int, guard: bool) -> Scorer:
    """The one-sample statistic."""
    if not guard and not isinstance(model, Simplex):
        return against_null(model, null, size, guard)
    members = normalised(null * np.exp(model.space.alternatives(null, size).tilts))
    smooth = _evenly((safe_log(members) - safe_log(null)).T)
    if not isinstance(model, Simplex):
        return _beside(model.denoised, against_null(model, null, size, guard), smooth)
    evaluate = guarded(smooth, guard_against(null, size), ROUGH_SHARE) if guard else smooth
    return Scorer(evaluate, is_likelihood_ratio=True)


def smoothly_between(model: Any, split: Split, guard: bool) -> Scorer:
    """The two-sample statistic: smooth log odds of belonging to the first sample."""
    if not guard and not isinstance(model, Simplex):
        return between_samples(model, split, guard)
    pool = normalised(split.pool)
    odds = model.space.alternatives(pool, split.effective_size).tilts
    odds -= (odds @ pool)[:, None]
    smooth = _evenly(odds.T - np.log1p(split.share * np.expm1(odds)) @ split.pool / split.total)
    if not isinstance(model, Simplex):
        return _beside(model.denoised, between_samples(model, split, guard), smooth)
    return Scorer(guarded(smooth, guard_between(split), ROUGH_SHARE) if guard else smooth)


def smoothly_unlike(model: Any, controls: Controls, size: int, guard: bool) -> Scorer:
    """Among controls: how far a sample's smooth scores lie from theirs, in their own spread."""
    if not guard and not isinstance(model, Simplex):
        return unlike_controls(model, controls, size, guard)
    table, cells = controls.reference, model.space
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
    extra = 2 * DEVIATIONS**2 * prior_variances(degrees)

    def smooth(counts: Array) -> Array:
        return (normalised(counts) @ whitened) ** 2 @ (extra / (1 + extra)) / 2 - offset

    offset = np.log1p(extra).sum() / 2
    if not isinstance(model, Simplex):
        return _beside(model.denoised, unlike_controls(model, controls, size, guard), smooth)
    if not guard:
        return Scorer(smooth)
    return Scorer(
        guarded(smooth, unlike_controls(model, controls, size, guard).evaluate, ROUGH_SHARE)
    )


def _beside(denoised: Denoised, scorer: Scorer, smooth: Callable[[Array], Array]) -> Scorer:
    """The less a reference shows above its noise, the more is left to smoothness alone."""
    spread = 4 * denoised.sketch.coordinates.var(axis=0).sum()
    share = np.clip(4 * denoised.error / max(spread, 1e-100), *SMOOTH_SHARES)
    return replace(scorer, evaluate=guarded(scorer.evaluate, smooth, float(share)))


def _evenly(slopes: Array) -> Mixture:
    return Mixture(slopes, np.full(slopes.shape[1], 1 / slopes.shape[1]))
