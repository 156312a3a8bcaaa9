"""The estimator and the test of least expected distance (Miñarro & Oller, sections 4.1, 4.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.individuals.distance import regular_model
from raostat.models.families.family import Family
from raostat.models.nesting import Nesting
from raostat.models.submodels.submodel import Submodel
from raostat.procedures.one_sample import one_sample_test
from raostat.procedures.results.result import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.errors import ConvergenceError, InputError
from raostat.runtime.seeds import Seed
from raostat.statistics.fit.score_ratio import LEEWAY, least_norm

SEARCH_STARTS = 41  # one at every 2.5% of the sample, so that each cluster of it is searched


@dataclass(frozen=True, eq=False)
class ScoreEstimate:
    """The result of `score_estimate`.

    Attributes:
        parameters: The free parameters; of several solutions, the most likely.
        expected_squared_distance: ``S + k`` there.
        unique: False if other solutions were found, or the solution is one of a continuum.
            None is sought for vectors, or in a numerical family of over two parameters.
        solutions: All that were found, most likely first.
    """

    parameters: Any
    expected_squared_distance: float
    unique: bool
    solutions: list[Any]


def score_estimate(sample: Any, *, within: Any, restriction: Any = None) -> ScoreEstimate:
    """The member under which a sample is, on average, nearest to other samples.

    It minimises ``E d²(sample, X) = S + k``, where ``S = s' G⁻¹ s`` and k counts the family's
    parameters. Every root of the score is a solution, but S also vanishes at infinity in some
    families; only finite solutions count.

    Args:
        sample: Observations, shape (n,) or (n, variables); for a submodel, counts.
        within: A family; or a submodel, as a restriction of the multinomial family.
        restriction: Parameters to fix or tie, as in `one_sample_test`. S is still the family's.

    Examples:
        >>> import raostat as rs
        >>> fit = rs.score_estimate([-3, 3], within=rs.families.Cauchy(scale=1))
        >>> fit.unique, sorted(round(point["location"], 3) + 0.0 for point in fit.solutions)
        (False, [-2.828, 0.0, 2.828])
    """
    model: Any = regular_model(within)
    counted = isinstance(model, Submodel)
    if restriction is not None and (counted or not isinstance(restriction, Mapping)):
        raise InputError("A restriction is a dict that fixes or ties some parameters of a family.")
    given = np.atleast_1d(sample) if np.isscalar(sample) else sample
    samples = model.space.samples(given, "the sample")
    if len(samples) > 1:
        raise InputError(f"score_estimate takes one sample, not {len(samples):,}.")
    batch = samples.batch(np.zeros(1, np.intp))
    problem = (
        Nesting.of_counts(model, None)
        if counted
        else Nesting.of_family(restriction or {}, model, batch)
    )
    starts = _starts(problem, batch)
    copies = np.broadcast_to(batch, (len(starts), *batch.shape[1:]))
    points, norms = least_norm(problem, copies, starts)
    likelihoods = problem.null.log_likelihood(copies, points)
    if not counted:
        # A search that ends against the limit of its reach was on its way to infinity.
        floors = problem.null.log_likelihood(copies, starts) - 0.9 * LEEWAY * batch.shape[1]
        norms[~(likelihoods > floors)] = np.inf
    if np.isinf(norms.min()):
        raise ConvergenceError("The expected distance only falls towards the edge of the family.")
    best = np.flatnonzero(norms <= norms.min() * (1 + 1e-7) + 1e-9)
    solutions = _distinct(
        problem, points[best[np.argsort(-likelihoods[best].round(9), kind="stable")]]
    )
    return ScoreEstimate(
        parameters=solutions[0],
        expected_squared_distance=float(norms.min()) + problem.sizes(batch)[0],
        unique=len(solutions) == 1,
        solutions=solutions,
    )


def score_ratio_test(
    observed: Any,
    null: Any,
    *,
    within: Family | None = None,
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """`one_sample_test` with ``statistic="score-ratio"``, the ratio of least expected distances.

    It is ``(k + min S under the null) / (k + min S)``, with S and k as in `score_estimate`.

    Args:
        observed: One sample, or one in each row: observations of a family, or counts.
        null: A dict that fixes or ties some or all of the family's parameters. For counts, a
            submodel or probabilities.
        within: The family. Leave it out for counts.
        method: As in `one_sample_test`.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> test = rs.score_ratio_test([12, 10, 18], rs.hardy_weinberg())
        >>> round(test.statistic, 4), test.pvalue < 0.01
        (5.7424, True)
    """
    return one_sample_test(
        observed, null, within=within, statistic="score-ratio", method=method, rng=rng
    )


def _starts(problem: Nesting, batch: Array) -> Array:
    """The most likely point, and others spread over the sample's range."""
    model: Any = problem.null
    if isinstance(model, Submodel):
        others = model.domain.draw(SEARCH_STARTS, np.random.default_rng(0))
        return np.vstack([model.maximum_likelihood(batch), others])
    sample = batch[0]
    count = problem.sizes(batch)[1]
    # A costly family's fits to part of a sample lie on ridges, where each step is a slow integral.
    if sample.ndim > 1 or (model.costly and count > 2):
        return model.maximum_likelihood(batch)
    if not np.ptp(sample) and count > 1:
        # Equal values have no most likely scale. Samples of two widths around them stand in.
        widths = np.array([[0.5], [0.25]]) * (abs(sample[0]) or 1)
        return model.maximum_likelihood(sample[0] + widths * [-1, 1])
    ordered = np.sort(sample)
    if count == 1 and not model.values.whole:
        lone = np.quantile(ordered, np.linspace(0, 1, SEARCH_STARTS))[:, None]
        others = model.maximum_likelihood(lone[np.abs(lone[:, 0]) > 0])
    else:
        windows = np.lib.stride_tricks.sliding_window_view(ordered, max(len(sample) // 2, count))
        windows = windows[:: -(-len(windows) // 5)]
        windows = windows[np.ptp(windows, axis=1) > 0]
        others = model.maximum_likelihood(windows if len(windows) else batch)
    return np.vstack([model.maximum_likelihood(batch), others])


def _distinct(problem: Nesting, points: Array) -> list[Any]:
    kept = []
    while len(points):
        kept.append(problem.null.parameters(points[0]))
        points = points[1:][problem.null.hellinger_distance(points, points[:1])[1:] > 1e-3]
    return kept
