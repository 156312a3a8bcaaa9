"""The alternatives of a model that is known exactly: rings of its members about the baseline."""

from typing import Any

import numpy as np

from raostat.laws.base import Law, Split
from raostat.learning.alternatives import LEAST_GUARD, ring_radius, softened
from raostat.learning.chart import MOST_DIRECTIONS
from raostat.models.base import CountModel, Regular
from raostat.runtime.arrays import Array
from raostat.spaces.base import Alternatives
from raostat.statistics.base import Baseline, Scorer

RADII = (0.5, 1, 2)  # in units of the distance that a sample can just show
INSIDE = 1e-3  # a step in free coordinates that leaves a bound


def ring_members(model: Regular, point: Array, size: float, share: float = 0) -> list[Array]:
    """Members evenly spread, in the Fisher metric, where a sample of ``size`` can just show them.

    With a ``share``, there are two batches: the members of the first sample, which is that share
    of a pool at ``point``, and those of the second.
    """
    free, radius, dim = model.to_free(point[None]), ring_radius(size), len(point)
    # A submodel's bounds are folds, where the metric vanishes and members move as a step's square.
    folded = isinstance(model, CountModel)
    near, nudges = free + INSIDE * folded, np.diag(1e-6 * (1 + np.abs(free[0])))
    slopes = np.linalg.solve(
        2 * nudges, model.from_free(near + nudges) - model.from_free(near - nudges)
    )
    metric = slopes @ model.fisher_information(model.from_free(near))[0] @ slopes.T
    root = np.linalg.cholesky(np.nan_to_num(metric, posinf=0) + folded * radius * np.eye(dim))
    count = min(8 * 4 ** (dim - 1) if dim > 1 else 1, MOST_DIRECTIONS // 2)
    units = np.random.default_rng(0).standard_normal((count, dim))
    units = np.linalg.solve(root.T, units.T / np.linalg.norm(units, axis=1)).T
    steps = np.vstack([sign * own * radius * units for own in RADII for sign in (1, -1)])
    return [model.from_free(free + part * steps) for part in (1 - share, -share)[: 1 + (share > 0)]]


def ring_alternatives(model: Any, centre: Array, size: float, share: float) -> Alternatives:
    """`Prior.alternatives`, for a regular model of counts."""
    point = (model.maximum_likelihood if share else model.locate)(centre[None])[0]
    first, *second = (
        softened(np.sqrt(model.probabilities(own)), centre, ring_radius(size))
        for own in ring_members(model, point, size, share)
    )
    tilts = np.log(
        np.divide(first, second[0] if share else centre, np.ones_like(first), where=centre > 0)
    )
    return Alternatives(tilts, np.full(len(tilts), (1 - LEAST_GUARD) / len(tilts)))


def ring_scorer(model: Regular, law: Law, baseline: Baseline) -> Scorer:
    """The log likelihood ratio of raw observations, averaged over the rings."""
    centre = baseline.points(model, model.maximum_likelihood)(np.empty(0))
    share = law.share if isinstance(law, Split) else 0
    members = ring_members(model, centre[0], law.effective_size, share)

    def evaluate(batch: Array) -> Array:
        def log_likelihood(*points: Array) -> Array:
            return sum(map(model.log_likelihood, law.parts(batch), points))  # type: ignore[return-value]

        logs = [log_likelihood(*own[:, None]) for own in np.stack(members, axis=1)]
        return np.logaddexp.reduce(logs) - np.log(len(logs)) - log_likelihood(centre, centre)

    return Scorer(evaluate)
