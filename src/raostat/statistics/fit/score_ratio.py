"""Miñarro and Oller's ratio of least expected squared score distances (sections 4.1 and 4.2).

That distance is ``S + k``, where ``S = s' G⁻¹ s`` is the squared norm of the score in the whole
model, and k counts its parameters. Among all distributions of counts, S is Pearson's statistic.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.geometry.optimise import minimise
from raostat.laws.base import Law
from raostat.models.base import Model
from raostat.models.families.family import Family
from raostat.models.families.intervals import LOG_RANGE
from raostat.models.nesting import Nesting
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.statistics.base import Baseline, Scorer
from raostat.statistics.classical import Score
from raostat.statistics.divergences import power_divergence
from raostat.statistics.fit.refitted import Refitted

# S can vanish at infinity. A search keeps within this much log likelihood per observation of the
# restricted estimate, which is far enough for a normal mean that is wrong by 20 deviations.
LEEWAY = 3.0


class ScoreRatio(Score):
    """``(k + min S under the null) / (k + min S)``; for a stated null, ``1 + S / k``."""

    name = "score-ratio"

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        if not isinstance(baseline, Refitted):
            scorer = super().bind(model, law, baseline)
            return replace(scorer, reported=lambda values: 1 + values / (scorer.freedom or 1))
        if not isinstance(model, Family | Simplex):
            raise InputError("A submodel restricts the multinomial family: leave out within=.")
        nesting = baseline.nesting
        size = nesting.sizes(baseline.observed)[0]

        def excess(batch: Array) -> Array:
            least = _least_anywhere(model, batch)
            return size * np.maximum(least_norm(nesting, batch)[1] - least, 0) / (size + least)

        freedom = baseline.freedom(model)
        return Scorer(excess, lambda values: 1 + values / size, freedom, tolerance=1e-7)


def least_norm(nesting: Nesting, batch: Array, starts: Array | None = None) -> tuple[Array, Array]:
    """The null's member of least S near each start (by default the likeliest), and S there."""
    null = nesting.null
    if not isinstance(nesting.whole, Family):
        totals = batch.sum(axis=1)

        def pearson(free: Array, rows: Array) -> Array:
            shares = null.probabilities(null.from_free(free))
            return power_divergence(batch[rows] / totals[rows, None], shares, 1).sum(axis=-1)

        starts = null.maximum_likelihood(batch) if starts is None else starts
        found, losses = minimise(pearson, null.to_free(starts), batch.shape[1])
        return null.from_free(found), totals * losses
    largest, size = np.abs(batch[0]).max(), batch.shape[1]
    if largest and abs(np.log(largest)) > LOG_RANGE / 2:
        raise InputError(f"The information in values of size {largest:.0e} overflows: rescale.")
    starts = null.maximum_likelihood(batch) if starts is None else starts
    floors = null.log_likelihood(batch, starts) - LEEWAY * size

    def loss(free: Array, rows: Any) -> Array:
        points = null.from_free(free)
        near = null.log_likelihood(batch[rows], points) >= floors[rows]
        return np.where(near, _norm(nesting, batch[rows], points) / size, np.nan)

    with np.errstate(all="ignore"):
        free = null.to_free(starts)
        units = natural_units(
            lambda at: -null.log_likelihood(batch, null.from_free(at)) / size, free
        )
    found, losses = minimise(loss, free, batch[0].size, units.clip(max=10 * batch.std() + 2))
    # S is undefined on the edge of a family, but tends to 0 where the likelihood peaks there.
    return null.from_free(found), size * np.where(np.isfinite(losses), losses, 0)


def _norm(nesting: Nesting, batch: Array, points: Array) -> Array:
    """S in a family, shape (..., count)."""
    whole: Any = nesting.whole
    wide = nesting.widened(points)
    with np.errstate(all="ignore"):
        scores = [whole.total_score(batch, own) for own in wide.reshape(-1, *wide.shape[-2:])]
        information = whole.fisher_information(wide)
        # On a common scale, so that one small ridge can stand for a direction that is lost.
        units = np.diagonal(information, axis1=-2, axis2=-1) ** -0.5
        scaled = np.reshape(scores, (*wide.shape[:-2], len(batch), -1)) * units
        matrix = information * units[..., None] * units[..., None, :]
        solved = np.linalg.solve(matrix + 1e-14 * np.eye(wide.shape[-1]), scaled[..., None])
        return (solved[..., 0] * scaled).sum(axis=-1) / batch.shape[1]


def _least_anywhere(model: Model, batch: Array) -> Array:
    least = np.zeros(len(batch))
    if isinstance(model, Family):
        everywhere, fits = Nesting(model, model, ""), model.maximum_likelihood(batch)
        if (rootless := _norm(everywhere, batch, fits) > 1e-8).any():
            least[rootless] = least_norm(everywhere, batch[rootless], fits[rootless])[1]
    return least
