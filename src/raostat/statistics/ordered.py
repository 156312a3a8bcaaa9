"""The averaged likelihood on cells of measurements, whose order says what is plausible.

A density that departs from another mostly does so smoothly: in location, then spread, then skew.
So the ratio is averaged over smooth tilts, as Neyman's smooth test would have it, with less
weight on the higher polynomials. With no manifold that is the test; with one it is a guard.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from raostat.learning.denoised import Denoised
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, normalised
from raostat.spaces.cells.tilts import DEGREE, prior_variances
from raostat.statistics.base import Scorer
from raostat.statistics.controls import Controls
from raostat.statistics.novelty import DEVIATIONS, guarded, unlike_controls

SMOOTH_SHARES = (0.03, 0.7)  # the least and the most, beside a manifold
ROUGH_SHARE = 0.05  # with none, for spikes and gaps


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
